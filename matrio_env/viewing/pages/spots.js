// What can be chosen: spots on the picture, and buttons for the picks that have no place there.

function button(text, onChoose, explanation = "") {
  const made = Object.assign(element("button", text), { onclick: onChoose });
  if (explanation) made.append(element("small", explanation));
  return made;
}

function forAction(action, made) {
  made.dataset.action = action;
  return made;
}

const move = (action) => send("move", { action });
const pickButton = (action, text = state.wordings[action]) =>
  forAction(action, button(text, () => move(action), state.explanations[action]));

function offerButtons() {
  const placeless = state.legal.filter((action) => !state.targets.some(([name]) => name === action));
  byId("choices").replaceChildren(...placeless.map((action) => pickButton(action)));
}

function askWhich(question, ...buttons) {
  const back = button("Go back", () => {
    say("");
    offerButtons();
    focusNextChoice();
  });
  byId("choices").replaceChildren(...buttons, back);
  say(question);
  buttons[0].focus();
}

// A first pick replaces the half-made move. If that loses more than its first pick, it asks.
function swapTo(action) {
  const [first, ...later] = state.half_made;
  const wording = state.wordings[action];
  if (later.length) askWhich("That would cancel the move that you are making.", pickButton(action, `Start again ${wording}`));
  else if (action === first) say(`You have already chosen ${wording}. ${state.prompt}`);
  else move(action);
}

function spot([x, y, width, height], kind, onChoose) {
  return Object.assign(svgElement("rect", { x, y, width, height, rx: 5, class: kind }), { onclick: onChoose });
}

function spotFor([action, ...box]) {
  if (state.swaps.includes(action)) return forAction(action, spot(box, "swap", () => swapTo(action)));
  // The server knows which rule it breaks.
  if (!state.legal.includes(action)) return forAction(action, spot(box, "barred", () => move(action)));
  // A click on another of your stacks could end this move or begin a different one.
  const [swap] = state.targets.find(([name, x, y]) => state.swaps.includes(name) && x === box[0] && y === box[1]) ?? [];
  const choose = () => swap
    ? askWhich("Which do you mean?", pickButton(action, `Move ${state.wordings[action]}`), pickButton(swap, `Start ${state.wordings[swap]} instead`))
    : move(action);
  const made = forAction(action, spot(box, "target", choose));
  for (const [name, value] of [["tabindex", 0], ["role", "button"], ["aria-label", state.wordings[action]]]) {
    made.setAttribute(name, value);
  }
  made.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose();
  });
  return made;
}

function contains(svg, [, x, y, width, height]) {
  const box = svg.viewBox.baseVal;
  const [across, down] = [x + width / 2 - box.x, y + height / 2 - box.y];
  return across > 0 && across < box.width && down > 0 && down < box.height;
}

// Legal choices lie on top, then swaps, then all that only has a reason to give.
function offerChoices() {
  const layer = ([action]) => (state.legal.includes(action) ? 2 : Number(state.swaps.includes(action)));
  const targets = [...state.targets].sort((a, b) => layer(a) - layer(b));
  for (const svg of pictures()) {
    const inside = (places) => places.filter((at) => contains(svg, at));
    svg.append(
      ...inside(state.remarks).map(([text, ...box]) => spot(box, "remark", () => say(text, true))),
      ...inside(targets).map(spotFor),
    );
  }
  offerButtons();
}

function withdrawChoices() {
  for (const choice of document.querySelectorAll("[data-action], .remark, #choices button")) choice.remove();
}

function focusNextChoice() {
  const choices = [...document.querySelectorAll(".target, #choices button")];
  const next = choices.find((choice) => choice.getBoundingClientRect().width > 0);
  (next ?? byId("prompt")).focus({ preventScroll: true });
  // On a narrow screen, the cards and the board may not be in sight together.
  if (!next?.matches(".target")) return;
  document.documentElement.style.scrollPaddingBottom = isNarrow() ? `${byId("controls").offsetHeight + 8}px` : "";
  next.scrollIntoView({ block: "nearest" });
}
