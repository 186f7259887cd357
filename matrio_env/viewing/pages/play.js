const FRAME_MILLISECONDS = 550;
let state, skipping, resume;

function say(text, isError = false) {
  Object.assign(byId("message"), { textContent: text, className: isError ? "error" : "" });
}

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server has stopped.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Pictures are drawn by the server, and hold no text of the user's.
function showPosition(picture, linesKnown) {
  byId("board").innerHTML = picture;
  const log = byId("log");
  // The last line may have been taken back, with a picked card.
  const kept = Math.max(Math.min(log.children.length, linesKnown) - 1, 0);
  while (log.children.length > kept) log.lastChild.remove();
  for (const line of state.log.slice(log.children.length, linesKnown)) log.append(element("li", line));
  log.lastChild?.classList.add("now");
  log.scrollTop = log.scrollHeight;
}

function setBusy(isBusy) {
  document.body.dataset.busy = isBusy;
  byId("hint").hidden = isBusy || state.over;
  byId("skip").hidden = !isBusy;
  byId("record").hidden = isBusy || !state.over;
  if (!isBusy) return;
  for (const choice of document.querySelectorAll("[data-action]")) choice.remove();
}

function clickable(made, action) {
  made.dataset.action = action;
  // The second half of a double click would land on the next position.
  made.onclick = (event) => event.detail > 1 || play(action);
  return made;
}

// Anything may be clicked, and the server says why it will not do. Legal choices lie on top.
function offerChoices() {
  const board = byId("board").firstChild;
  const legal = [];
  for (const [action, x, y, width, height] of state.over ? [] : state.targets) {
    const isLegal = state.legal.includes(action);
    const kind = isLegal ? "target" : state.swaps.includes(action) ? "swap" : "barred";
    const spot = clickable(svgElement("rect", { x, y, width, height, rx: 5, class: kind }), action);
    if (kind !== "barred") {
      Object.assign(spot, { tabIndex: 0, role: "button", ariaLabel: action });
      spot.onkeydown = (event) => event.key === "Enter" && !event.repeat && play(action);
    }
    if (isLegal) legal.push(spot);
    else board.append(spot);
  }
  board.append(...legal);
  const rest = state.legal.filter((action) => !state.targets.some(([name]) => name === action));
  byId("choices").replaceChildren(...rest.map((action) => clickable(element("button", action), action)));
}

async function show(next) {
  state = next;
  setBusy(true);
  const { frames, log } = state;
  for (let at = 0; at < frames.length - 1 && !skipping; at++) {
    showPosition(frames[at], log.length - frames.length + at + 1);
    await new Promise((done) => setTimeout((resume = done), FRAME_MILLISECONDS));
  }
  showPosition(state.picture, log.length);
  offerChoices();
  setBusy(false);
  if (state.news) say(state.news);
}

async function play(action) {
  if (document.body.dataset.busy === "true") return;
  skipping = false;
  setBusy(true);
  say("");
  try {
    await show(await ask("move", { action, turn: state.turn }));
  } catch (error) {
    await show({ ...(await ask("state").catch(() => state)), frames: [] });
    say(error.message, true);
  }
}

async function hint() {
  const { turn } = state;
  say("Thinking…");
  const { actions, value } = await ask("hint", {});
  if (turn !== state.turn) return;
  for (const choice of document.querySelectorAll(".target, #choices button")) {
    choice.classList.toggle("hinted", choice.dataset.action === actions[0][0]);
  }
  const chances = actions.map(([name, chance]) => (chance < 1 ? `${name} (${percent(chance)})` : name));
  say(`Hint: ${chances.join(", ")}.${value === null ? "" : ` Expected reward ${signed(value)}.`}`);
}

const complain = (error) => say(error.message, true);
byId("hint").onclick = () => hint().catch(complain);
byId("skip").onclick = () => {
  skipping = true;
  resume?.();
};
ask("state").then((first) => {
  document.title = first.title;
  showPlayers(first.players, first.colours);
  byId("rules").append(...first.rules.map((rule) => element("li", rule)));
  return show(first);
}).catch(complain);
