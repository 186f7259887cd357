const FRAME_MILLISECONDS = 550;
// `skip` is set while the others' moves are shown.
let state, skip, wasAtSkip, hintFor;
const isBusy = () => document.body.dataset.busy === "true";
// The token stays in the address. A cookie would be sent to every other port of this machine too.
const withToken = (path) => path + location.search;

function say(text, isError = false) {
  Object.assign(byId("message"), { textContent: text, className: isError ? "error" : "" });
  byId("task").scrollTop = 0;
}

function setPrompt(text, isOutcome = false) {
  Object.assign(byId("prompt"), { textContent: text, className: isOutcome ? "outcome" : "" });
}

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(withToken(path), options).catch(() => {
    throw new Error("The server has stopped.");
  });
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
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

const setIdle = (id, isIdle) => byId(id).classList.toggle("idle", isIdle);

function setBusy(busy) {
  document.body.dataset.busy = busy;
  setIdle("hint", busy || state.over);
  setIdle("undo", busy || state.over || !state.has_moved);
  byId("undo").textContent = state.half_made.length ? "Cancel this move" : "Undo";
  byId("ending").hidden = busy || !state.over;
  if (busy) withdrawChoices();
}

function showTable() {
  document.title = state.title;
  showPlayers(state.players, state.colours);
  showPanes(state.panes);
  byId("rules").replaceChildren(
    ...state.own_rules.map((rule) => element("li", `Yours: ${rule}`, "own")),
    ...state.rules.map((rule) => element("li", rule)),
  );
  // The links name the game, since another tab may begin the next one.
  for (const id of ["replay", "record"]) byId(id).href = `${withToken(id)}&game=${state.game}`;
}

// Frames are the positions since your last pick. A long run of them is fetched in parts.
async function showFrame(at) {
  if (!state.frames[at]) {
    const { frames } = await ask("frames", { turn: state.turn, first: at });
    frames.forEach((frame, offset) => (state.frames[at + offset] = frame));
  }
  const linesKnown = state.log.length - state.frame_count + at + 1;
  showPosition(state.frames[at], linesKnown);
  return state.log[linesKnown - 1];
}

async function playFrames(first, end) {
  if (first >= end) return;
  let isSkipped = false, wake;
  skip = () => {
    isSkipped = true;
    wake?.();
  };
  setIdle("skip", false);
  scrollTo(0, 0);
  try {
    for (let at = first; at < end && !isSkipped; at++) {
      setPrompt(await showFrame(at));
      if (!isSkipped) await new Promise((done) => setTimeout((wake = done), FRAME_MILLISECONDS));
    }
  } finally {
    // Whoever went to Skip by keyboard may press it again, so the focus must not move to a choice.
    wasAtSkip = byId("skip").matches(":focus-visible");
    skip = null;
    setIdle("skip", true);
  }
}

async function wantsToWatchOn() {
  setPrompt(`You are out. ${await showFrame(state.out_at)}`, true);
  say("");
  document.body.dataset.busy = false;
  const wants = await new Promise((answer) => {
    byId("choices").replaceChildren(
      button("Watch the others play on", () => answer(true)),
      button("Skip to the result", () => answer(false)),
    );
    byId("prompt").focus({ preventScroll: true });
  });
  setBusy(true);
  byId("prompt").focus({ preventScroll: true });
  return wants;
}

async function show(next) {
  state = next;
  setBusy(true);
  showTable();
  wasAtSkip = false;
  const last = state.frame_count - 1;
  await playFrames(0, state.out_at ?? last);
  if (state.out_at !== null && (await wantsToWatchOn())) await playFrames(state.out_at + 1, last);
  showPosition(state.picture, state.log.length);
  setPrompt(state.prompt, state.over);
  say(state.news, !state.is_saved);
  if (!state.over) offerChoices();
  setBusy(false);
  if (wasAtSkip) byId("prompt").focus({ preventScroll: true });
  else focusNextChoice();
}

// A refusal may mean that another tab has moved on, so the page catches up.
async function recover(error) {
  const scrolled = scrollY;
  await show({ ...(await ask("state").catch(() => state)), frame_count: 0, out_at: null });
  scrollTo(0, scrolled);
  say(error.message, true);
}

async function send(path, body = {}) {
  if (isBusy()) return;
  setBusy(true);
  say("");
  await ask(path, { ...body, turn: state.turn }).then(show).catch(recover);
}

async function hint() {
  const asked = state;
  say("Thinking…");
  if (hintFor === asked.turn) return;
  hintFor = asked.turn;
  const answer = await ask("hint", { turn: state.turn }).catch((error) => error);
  hintFor = null;
  if (asked.turn !== state.turn || isBusy()) return;
  if (answer instanceof Error) return recover(answer);
  const { actions, wordings, winning } = answer;
  for (const choice of document.querySelectorAll(".target, #choices button")) {
    choice.classList.toggle("hinted", choice.dataset.action === actions[0][0]);
  }
  const picks = actions.map(([, probability], at) => wordings[at] + (probability < 1 ? ` (${percent(probability)})` : ""));
  say(`Hint: ${picks.join(", ")}.${winning === null ? "" : ` Your probability of winning: ${percent(winning)}.`}`);
}

// A click on the picture that no spot took.
function answerStrayClick(event) {
  if (!state || event.target.matches(".target, .swap, .barred, .remark") || !event.target.closest("svg")) return;
  if (skip) say("The others are moving. Skip ahead to your turn.");
  else if (!isBusy()) say(state.over ? "You have no more moves in this game." : `Nothing can be chosen there. ${state.prompt}`, true);
}

// One gesture is one action: the rest of a double click or a held key would land on what came next.
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", (event) => event.detail > 1 && swallow(event), true);
addEventListener("keydown", (event) => event.repeat && ["Enter", " ", "Escape"].includes(event.key) && swallow(event), true);
addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  if (skip) skip();
  else if (state?.half_made.length) send("undo");
});

// The list gives way when the controls grow, which would hide its latest line.
new ResizeObserver(() => (byId("log").scrollTop = byId("log").scrollHeight)).observe(byId("log"));
document.querySelector("main").onclick = answerStrayClick;
byId("hint").onclick = hint;
byId("undo").onclick = () => send("undo");
byId("again").onclick = () => send("again");
byId("skip").onclick = () => skip?.();
// A download that fails says nothing on the page.
byId("record").onclick = () => void ask("state").catch((error) => say(error.message, true));
ask("state").then(show).catch((error) => (state ? recover(error) : say(error.message, true)));
