const FRAME_MILLISECONDS = 550;
let state, skipping;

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
  while (log.children.length > linesKnown) log.lastChild.remove();
  log.querySelector(".now")?.classList.remove("now");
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

function offerChoices() {
  for (const [action, x, y, width, height] of state.targets) {
    const shape = { x, y, width, height, rx: 5, class: "target", tabindex: 0, role: "button" };
    const target = clickable(svgElement("rect", { ...shape, "aria-label": action }), action);
    target.onkeydown = (event) => event.key === "Enter" && !event.repeat && play(action);
    byId("board").firstChild.append(target);
  }
  const rest = state.legal.filter((action) => !state.targets.some(([name]) => name === action));
  byId("choices").replaceChildren(...rest.map((action) => clickable(element("button", action), action)));
}

async function show(next) {
  state = next;
  setBusy(true);
  const { frames, log } = state;
  for (let at = 0; at < frames.length - 1 && !skipping; at++) {
    showPosition(frames[at], log.length - frames.length + at + 1);
    await new Promise((resume) => setTimeout(resume, FRAME_MILLISECONDS));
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
  for (const choice of document.querySelectorAll("[data-action]")) {
    choice.classList.toggle("hinted", choice.dataset.action === actions[0][0]);
  }
  const chances = actions.map(([name, chance]) => (chance < 1 ? `${name} (${percent(chance)})` : name));
  say(`Hint: ${chances.join(", ")}.${value === null ? "" : ` Expected reward ${signed(value)}.`}`);
}

const complain = (error) => say(error.message, true);
byId("hint").onclick = () => hint().catch(complain);
byId("skip").onclick = () => (skipping = true);
ask("state").then((first) => {
  document.title = first.title;
  showPlayers(first.players, first.colours);
  byId("rules").append(...first.rules.map((rule) => element("li", rule)));
  return show(first);
}).catch(complain);
