const CHART = { left: 40, width: 272, top: 8, height: 84 };
const DASHES = ["", "6 2", "2 2", "8 2 2 2"];

// `rows` has a number or null for each step and seat. Every step has a width, the last one too.
class Chart {
  constructor(id, rows, colours, { range, format = String }) {
    Object.assign(this, { svg: byId(id), rows, colours, range, format });
  }

  x(step) {
    const ending = CHART.width / 25;
    return CHART.left + (step > this.span ? CHART.width : ((CHART.width - ending) * step) / Math.max(this.span, 1));
  }

  stepAt(event) {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return Math.floor((x - CHART.left) / (this.x(1) - CHART.left));
  }

  // Nothing after the step `until` has any effect, not even on the scale. The axis has `span` steps.
  draw(seats, until, span, cursor) {
    this.span = span;
    const rows = this.rows.slice(0, until + 1);
    const numbers = rows.flat();
    const [low, high] = this.range ?? [
      numbers.reduce((a, b) => Math.min(a, b), 0),
      numbers.reduce((a, b) => Math.max(a, b), 1),
    ];
    const y = (value) => (CHART.top + (CHART.height * (high - value)) / (high - low)).toFixed(1);
    const marks = y(low) - y(0) > 12 && y(0) - y(high) > 12 ? [low, 0, high] : [low, high];
    this.svg.replaceChildren(
      ...marks.flatMap((value) => this.gridLine(value, y(value))),
      ...seats.map((seat) => this.line(seat, rows.map((row) => row[seat]), y)),
      svgElement("path", { d: `M${this.x(cursor)} 0v100`, stroke: "#22252b" }),
    );
  }

  gridLine(value, y) {
    const label = svgElement("text", { x: CHART.left - 4, y: Number(y) + 4, "text-anchor": "end" });
    label.textContent = this.format(value);
    return [label, svgElement("path", { d: `M${CHART.left} ${y}h${CHART.width}`, stroke: "#e4e1da" })];
  }

  line(seat, values, y) {
    let path = "", before = null;
    [...values, null].forEach((value, step) => {
      if (value === before) return;
      const x = this.x(step).toFixed(1);
      if (before !== null) path += `H${x}`;
      if (value !== null) path += before === null ? `M${x} ${y(value)}` : `V${y(value)}`;
      before = value;
    });
    return svgElement("path", {
      d: path, fill: "none", stroke: this.colours[seat], "stroke-width": 1.8,
      "stroke-dasharray": DASHES[seat], "data-seat": seat,
    });
  }
}
