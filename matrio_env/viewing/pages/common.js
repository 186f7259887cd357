"use strict";
const byId = (id) => document.getElementById(id);

// Text always goes in as text, never as markup.
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function svgElement(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function showPlayers(names, colours) {
  byId("players").replaceChildren(...names.map((name, seat) => {
    const item = element("li", `player_${seat}${name ? `: ${name}` : ""}`);
    item.prepend(element("span", "", "swatch"));
    item.firstChild.style.background = colours[seat];
    return item;
  }));
}

// A narrow screen hides the picture, and shows these windows on it, one under another.
function showPanes(panes) {
  byId("panes").replaceChildren(...panes.map((box) => {
    const pane = svgElement("svg", { viewBox: box.join(" ") });
    pane.append(svgElement("use", { href: "#picture" }));
    return pane;
  }));
}

// The picture's shapes go in one group, which the panes show.
function showPicture(markup) {
  byId("board").innerHTML = markup;
  const svg = byId("board").firstChild;
  const group = svgElement("g", { id: "picture", "font-family": svg.getAttribute("font-family") });
  group.append(...svg.children);
  svg.append(group);
}

const pictures = () => [byId("board").firstChild, ...byId("panes").children];
const isNarrow = () => byId("panes").offsetHeight > 0;

// Near either end it has decimals, so that only a certainty reads as one.
function percent(probability) {
  const nearest = Math.min(probability, 1 - probability);
  return `${(100 * probability).toFixed(nearest > 0 && nearest < 0.01 ? 2 : 0)}%`;
}
