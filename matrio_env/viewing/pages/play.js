const FRAME_MILLISECONDS = 550;
let state, skipping, resume;
// The token stays in the address. A cookie would be sent to every other port of this machine too.
const withToken = (path) => path + location.search;

function say(text, isError = false) {
  Object.assign(byId("message"), { textContent: text, className: isError ? "error" : "" });
}

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(withToken(path), options).catch(() => {
    throw new Error("The server has stopped.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Pictures are drawn by the server, and hold no text of the user's.
function showPosition(picture, linesKnown) {
  showPicture(picture);
  const log = byId("log");
  const lines = state.log.slice(0, linesKnown);
  // Lines may have been taken back, here or in another tab.
  const kept = [...log.children].findIndex((item, at) => item.textContent !== lines[at]);
  while (kept >= 0 && log.children.length > kept) log.lastChild.remove();
  log.querySelector(".now")?.classList.remove("now");
  for (const line of lines.slice(log.children.length)) log.append(element("li", line));
  log.lastChild?.classList.add("now");
  log.scrollTop = log.scrollHeight;
}

function setBusy(isBusy) {
  document.body.dataset.busy = isBusy;
  byId("skip").hidden = !isBusy;
  byId("hint").hidden = isBusy || state.over;
  byId("undo").hidden = isBusy || state.over || !state.has_moved;
  byId("undo").textContent = state.mid_move ? "Cancel this move" : "Undo";
  for (const id of ["again", "replay", "record"]) byId(id).hidden = isBusy || !state.over;
  if (!isBusy) return;
  for (const choice of document.querySelectorAll("[data-action]")) choice.remove();
}

function clickable(made, action, onChoose = () => send("move", { action })) {
  made.dataset.action = action;
  made.onclick = (event) => {
    // The second half of a double click would land on the next position.
    if (event.detail <= 1) onChoose();
  };
  return made;
}

const button = (action, text = state.wordings[action]) => clickable(element("button", text), action);

// A click on another of your stacks could end this move or begin a different one, so it asks.
function askWhich(action, swap) {
  byId("choices").replaceChildren(
    button(action, `Move ${state.wordings[action]}`),
    button(swap, `Start ${state.wordings[swap]} instead`),
  );
  say("Which do you mean?");
  byId("choices").firstChild.focus();
}

function spotFor([action, x, y, width, height]) {
  const kind = state.legal.includes(action) ? "target" : state.swaps.includes(action) ? "swap" : "barred";
  const [swap] = state.targets.find((at) => state.swaps.includes(at[0]) && at[1] === x && at[2] === y) ?? [];
  const spot = svgElement("rect", { x, y, width, height, rx: 5, class: kind });
  clickable(spot, action, kind === "target" && swap ? () => askWhich(action, swap) : undefined);
  if (kind !== "target") return spot;
  for (const [name, value] of [["tabindex", 0], ["role", "button"], ["aria-label", state.wordings[action]]]) {
    spot.setAttribute(name, value);
  }
  spot.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (!event.repeat) spot.onclick({ detail: 1 });
  });
  return spot;
}

function contains(svg, [, x, y, width, height]) {
  const box = svg.viewBox.baseVal;
  const [across, down] = [x + width / 2 - box.x, y + height / 2 - box.y];
  return across > 0 && across < box.width && down > 0 && down < box.height;
}

// Anything may be clicked, and the server says why it will not do. Legal choices lie on top.
function offerChoices() {
  const layer = ([action]) => (state.legal.includes(action) ? 2 : Number(state.swaps.includes(action)));
  const targets = state.over ? [] : [...state.targets].sort((a, b) => layer(a) - layer(b));
  for (const svg of [byId("board").firstChild, ...byId("panes").children]) {
    svg.append(...targets.filter((at) => contains(svg, at)).map(spotFor));
  }
  const rest = state.legal.filter((action) => !targets.some(([name]) => name === action));
  byId("choices").replaceChildren(...rest.map((action) => button(action)));
}

function focusNextChoice() {
  const choices = [...document.querySelectorAll(".target, #choices button, #again")];
  const next = choices.find((choice) => choice.getBoundingClientRect().width > 0);
  next?.focus({ preventScroll: true });
  // On a narrow screen, the cards and the board are not in sight together.
  next?.scrollIntoView({ block: "nearest" });
}

function showBoard() {
  document.title = state.title;
  showPlayers(state.players, state.colours);
  showPanes(state.panes);
  byId("rules").replaceChildren(
    ...state.own_rules.map((rule) => element("li", `Yours: ${rule}`, "own")),
    ...state.rules.map((rule) => element("li", rule)),
  );
}

async function show(next) {
  state = next;
  setBusy(true);
  showBoard();
  const { frames, log } = state;
  byId("prompt").className = "";
  for (let at = 0; at < frames.length - 1 && !skipping; at++) {
    const linesKnown = log.length - frames.length + at + 1;
    showPosition(frames[at], linesKnown);
    byId("prompt").textContent = log[linesKnown - 1];
    byId("skip").focus({ preventScroll: true });
    await new Promise((done) => setTimeout((resume = done), FRAME_MILLISECONDS));
  }
  showPosition(state.picture, log.length);
  Object.assign(byId("prompt"), { textContent: state.prompt, className: state.over ? "outcome" : "" });
  offerChoices();
  setBusy(false);
  focusNextChoice();
  if (state.news) say(state.news);
}

// A refusal may mean that another tab has moved on, so the page catches up.
async function recover(error) {
  await show({ ...(await ask("state").catch(() => state)), frames: [] });
  say(error.message, true);
}

async function send(path, body = {}) {
  if (document.body.dataset.busy === "true") return;
  skipping = false;
  setBusy(true);
  say("");
  await ask(path, { ...body, turn: state.turn }).then(show, recover);
}

async function hint() {
  const { turn } = state;
  say("Thinking…");
  const { actions, wordings, winning } = await ask("hint", { turn });
  if (turn !== state.turn) return;
  for (const choice of document.querySelectorAll(".target, #choices button")) {
    choice.classList.toggle("hinted", choice.dataset.action === actions[0][0]);
  }
  const picks = actions.map(([, probability], at) => wordings[at] + (probability < 1 ? ` (${percent(probability)})` : ""));
  say(`Hint: ${picks.join(", ")}.${winning === null ? "" : ` Your probability of winning: ${percent(winning)}.`}`);
}

for (const id of ["replay", "record"]) byId(id).href = withToken(id);
byId("hint").onclick = () => hint().catch((error) => document.body.dataset.busy === "true" || recover(error));
byId("undo").onclick = () => send("undo");
byId("again").onclick = () => send("again");
byId("skip").onclick = () => {
  skipping = true;
  resume?.();
};
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state?.mid_move) send("undo");
});
ask("state").then(show, (error) => say(error.message, true));
