const FIRST_SPAN = 400;
// `lines` are the items of the move list, in the view that is shown.
let replay, last, charts, viewers, lines, step = 0, timer = null;
const shown = [];

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const everySeat = () => replay.players.map((_, seat) => seat);
const isSpectator = () => replay.tracks[replay.track].seat === null;
// A player's view ends at the present, and has no other player's opinions, which betray their cards.
const horizon = () => (isSpectator() ? last : step);
// Even a game's length tells how it goes, so a player's slider and charts are as long as any game's.
const span = () => (isSpectator() ? last : replay.longest ?? FIRST_SPAN * 2 ** Math.max(Math.ceil(Math.log2((step + 1) / FIRST_SPAN)), 0));
const knownSeats = () => (isSpectator() ? everySeat() : [replay.tracks[replay.track].seat]);
const wordingOf = (opinion, index) => opinion.wordings.at(isSpectator() ? 0 : -1)[index];

function showBoard(track) {
  const wanted = [];
  for (const changes of track.changes.slice(0, step + 1)) {
    for (let at = 0; at < changes.length; at += 2) wanted[changes[at]] = changes[at + 1];
  }
  const layers = byId("layers");
  wanted.forEach((piece, layer) => {
    if (!layers.children[layer]) layers.append(svgElement("g", {}));
    if (shown[layer] !== piece) layers.children[layer].innerHTML = replay.pieces[piece];
    shown[layer] = piece;
  });
}

function lineFor(at, words) {
  const item = element("li", words);
  item.dataset.step = at;
  return item;
}

function showWords(track) {
  const log = byId("log");
  const stepOf = (item) => Number(item.dataset.step);
  log.querySelector(".passing")?.remove();
  const known = lines.filter((item) => stepOf(item) <= horizon());
  while (log.children.length > known.length) log.lastChild.remove();
  log.append(...known.slice(log.children.length));
  for (const item of known) {
    const className = stepOf(item) > step ? "later" : "";
    if (item.className !== className) item.className = className;
  }
  let seen = step;
  while (!replay.pieces[track.words[seen]] && !track.captions[seen]) seen--;
  let now = known.findLast((item) => stepOf(item) <= step);
  // A pick that only begins a move is in the list while it is the one at hand.
  if (track.captions[seen]) {
    now.after((now = lineFor(seen, replay.pieces[track.captions[seen]])));
    now.className = "passing";
  }
  now.classList.add("now");
  byId("prompt").textContent = now.textContent;
  // It scrolls only when it must, so that a line stays under the mouse that clicked it.
  if (now.offsetTop < log.scrollTop || now.offsetTop + now.offsetHeight > log.scrollTop + log.clientHeight) {
    log.scrollTop = now.offsetTop - Math.max(log.clientHeight - now.offsetHeight, 0) / 3;
  }
}

function pickRow(opinion, index) {
  const [name, probability] = opinion.actions[index];
  const item = element("li", "", name === opinion.played ? "played" : "");
  const wording = wordingOf(opinion, index);
  const bar = Object.assign(element("progress"), { value: probability });
  item.append(element("span", `${opinion.ranks[index]}. ${wording}`), bar, element("span", percent(probability)));
  return item;
}

function standingOf(opinion) {
  const played = opinion.actions.findIndex(([name]) => name === opinion.played);
  const standing = `ranks ${opinion.ranks[played]} of ${opinion.choices}, with ${percent(opinion.actions[played][1])}`;
  return element("span", `${wordingOf(opinion, played)}: ${opinion.choices > 1 ? standing : "the only choice"}.`, "pick");
}

// Each pick of the move so far gets a sentence, and the latest is ranked among the alternatives.
function showOpinion() {
  let first = step - 1;
  while (replay.opinions[first]?.mid_move && replay.opinions[first - 1]) first--;
  const picks = step ? replay.opinions.slice(first, step).filter(Boolean) : [];
  const isShown = knownSeats().includes(picks[0]?.seat);
  byId("adviser").textContent = isShown ? `${replay.policy}'s opinion of player_${picks[0].seat}'s move` : replay.policy;
  if (!isShown) {
    const reason = step && !isSpectator() ? "It judges only this player's picks, since others' would show their cards." : "No move to judge.";
    byId("opinion").replaceChildren(element("p", reason, "note"));
    return;
  }
  const winning = picks.map((each) => each.winning).find((probability) => probability !== null);
  const notes = [
    winning === undefined ? "" : `Probability of winning before the move: ${percent(winning)}.`,
    picks.every((each) => each.exact) ? "" : "The shares are of several tries.",
    replay.win_probabilities ? "" : "This policy gives no probability of winning here.",
  ];
  const [latest, standings, ranking] = [picks.at(-1), element("p"), element("ol")];
  standings.append(...picks.map(standingOf));
  if (latest.choices > 1) ranking.append(...latest.actions.map((_, index) => pickRow(latest, index)));
  byId("opinion").replaceChildren(element("p", notes.join(" ").trim(), "note"), standings, ranking);
}

function goTo(wanted) {
  step = Math.max(0, Math.min(last, wanted));
  const track = replay.tracks[replay.track];
  showBoard(track);
  showOpinion();
  byId("message").textContent = step === last && !replay.is_over ? "The record ends here, before the game does." : "";
  byId("chat").hidden = !Object.keys(track.replies).length;
  byId("reply").textContent = replay.pieces[track.replies[step]] ?? "";
  showWords(track);
  charts.scores.draw(everySeat(), horizon(), span(), step);
  charts.winning?.draw(knownSeats(), horizon(), span(), step);
  byId("players").querySelectorAll("b").forEach((figure, seat) => {
    figure.textContent = replay.scores[step][seat] ?? "out";
  });
  // While it is dragged, a new length would move the step under it.
  if (!byId("scrub").matches(":active")) Object.assign(byId("scrub"), { max: span(), value: step });
  byId("step").textContent = isSpectator() ? `${step} / ${last}` : step;
  if (step === last && timer) toggleRunning();
  keepAddress();
}

// Browsers refuse a flood of changes to the address, so a burst of steps makes two at most.
let isAddressResting = false;
function keepAddress() {
  const address = `#step=${step}&view=${viewers[replay.track]}`;
  if (isAddressResting || location.hash === address) return;
  history.replaceState(null, "", address);
  isAddressResting = true;
  setTimeout(() => {
    isAddressResting = false;
    keepAddress();
  }, 100);
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  step = Math.trunc(Number(asked.get("step"))) || 0;
  watch(viewers.includes(asked.get("view")) ? viewers.indexOf(asked.get("view")) : replay.track);
}

// A pick that the viewer could not see is no step for them.
function stepBy(direction) {
  const { changes, words } = replay.tracks[replay.track];
  const isUnseen = (at) => at > 0 && at < last && !changes[at].length && !replay.pieces[words[at]];
  let at = step;
  while (direction < 0 && isUnseen(at)) at--;
  do at += direction; while (isUnseen(at));
  goTo(at);
}

function jumpTo(landmark, direction) {
  const steps = replay.tracks[replay.track].landmarks[landmark];
  const found = direction > 0 ? steps.find((at) => at > step) : steps.findLast((at) => at < step);
  if (found !== undefined) goTo(found);
  else byId("message").textContent = `There is no ${direction > 0 ? "later" : "earlier"} ${landmark}.`;
}

function jumpButton(landmark) {
  const made = element("button", `Next ${landmark}`);
  made.title = "With Shift, the one before";
  made.onclick = (event) => jumpTo(landmark, event.shiftKey ? -1 : 1);
  return made;
}

function toggleRunning() {
  if (!timer && step === last) goTo(0);
  timer = timer ? clearInterval(timer) : setInterval(() => stepBy(1), 500);
  byId("run").textContent = timer ? "Pause" : "Play";
}

function watch(track) {
  replay.track = track % replay.tracks.length;
  byId("viewer").selectedIndex = replay.track;
  const { panes, words } = replay.tracks[replay.track];
  showPanes(panes);
  lines = words.flatMap((piece, at) => (replay.pieces[piece] ? lineFor(at, replay.pieces[piece]) : []));
  byId("log").replaceChildren();
  goTo(step);
}

function listen() {
  const jump = () => Math.max(Math.round(span() / 20), 5);
  const keys = {
    ArrowLeft: () => stepBy(-1), ArrowRight: () => stepBy(1),
    PageUp: () => goTo(step - jump()), PageDown: () => goTo(step + jump()),
    Home: () => goTo(0), End: () => goTo(last), " ": toggleRunning,
    v: () => watch(replay.track + 1), V: () => watch(replay.track + 1),
  };
  document.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    // Space presses a button that the keyboard has reached, and opens the menu.
    if (event.key === " " && event.target.matches("button:focus-visible, select")) return;
    event.preventDefault();
    keys[event.key]();
  };
  byId("back").onclick = keys.ArrowLeft;
  byId("forward").onclick = keys.ArrowRight;
  byId("run").onclick = toggleRunning;
  byId("scrub").oninput = (event) => goTo(Number(event.target.value));
  byId("scrub").onchange = () => setTimeout(() => goTo(step));
  byId("viewer").onchange = (event) => watch(event.target.selectedIndex);
  byId("log").onclick = (event) => goTo(Number(event.target.dataset.step ?? step));
  for (const chart of Object.values(charts)) chart.svg.onclick = (event) => goTo(chart.stepAt(event));
  window.onhashchange = followAddress;
}

unpack(byId("frames").textContent).then((unpacked) => {
  replay = unpacked;
  last = replay.scores.length - 1;
  document.title = `${replay.title} replay`;
  viewers = replay.tracks.map(({ seat }) => (seat === null ? "spectator" : `player_${seat}`));
  byId("viewer").append(...viewers.map((name) => element("option", name)));
  byId("view-key").hidden = viewers.length === 1;
  byId("advice").hidden = replay.policy === null;
  byId("outlook").hidden = replay.win_probabilities === null;
  byId("score-name").textContent = replay.score_name;
  byId("outlook-name").textContent = `Each seat's own estimate of winning, by ${replay.policy}`;
  byId("jumps").prepend(...Object.keys(replay.tracks[0].landmarks).map(jumpButton));
  charts = { scores: new Chart("chart", replay.scores, replay.colours, {}) };
  if (replay.win_probabilities) charts.winning = new Chart("win-probabilities", replay.win_probabilities, replay.colours, { range: [0, 1], format: percent });
  showPicture(byId("board").innerHTML);
  showPlayers(replay.players, replay.colours);
  for (const item of byId("players").children) item.append(element("b"));
  listen();
  followAddress();
});
