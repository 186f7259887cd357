const LINES_AROUND = 150;
let replay, last, charts, viewers, step = 0, timer = null;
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

function showWords(track) {
  const items = [];
  let now;
  for (let at = Math.max(step - LINES_AROUND, 0); at <= Math.min(step + LINES_AROUND, horizon()); at++) {
    const words = replay.pieces[track.words[at]];
    if (!words) continue;
    const item = element("li", words, at > step ? "later" : "");
    item.dataset.step = at;
    items.push(item);
    if (at <= step) now = item;
  }
  const log = byId("log");
  log.replaceChildren(...items);
  now?.classList.add("now");
  byId("prompt").textContent = now?.textContent ?? "";
  if (now) log.scrollTop = now.offsetTop - log.offsetTop - log.clientHeight / 2;
}

function pickRow(opinion, index) {
  const [name, probability] = opinion.actions[index];
  const item = element("li", "", name === opinion.played ? "played" : "");
  const wording = wordingOf(opinion, index);
  const bar = Object.assign(element("progress"), { value: probability });
  item.append(element("span", `${opinion.ranks[index]}. ${wording}`), bar, element("span", percent(probability)));
  return item;
}

// The pick that has just been made is shown in full, and the move's earlier picks in a line each.
function pickReport(opinion, isLatest) {
  const played = opinion.actions.findIndex(([name]) => name === opinion.played);
  const wording = wordingOf(opinion, played);
  const standing = `ranks ${opinion.ranks[played]} of ${opinion.choices}, with ${percent(opinion.actions[played][1])}`;
  const line = element("p", `${wording}: ${opinion.choices > 1 ? standing : "the only choice"}.`, "pick");
  if (!isLatest || opinion.choices === 1) return [line];
  const list = element("ol");
  list.append(...opinion.actions.map((_, index) => pickRow(opinion, index)));
  return [line, list];
}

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
  byId("opinion").replaceChildren(
    ...picks.flatMap((each) => pickReport(each, each === picks.at(-1))),
    element("p", notes.join(" ").trim(), "note"),
  );
}

function goTo(wanted) {
  step = Math.max(0, Math.min(last, wanted));
  const track = replay.tracks[replay.track];
  showBoard(track);
  showOpinion();
  showWords(track);
  byId("chat").hidden = !Object.keys(track.replies).length;
  byId("reply").textContent = replay.pieces[track.replies[step]] ?? "";
  charts.scores.draw(everySeat(), horizon(), step);
  charts.winning?.draw(knownSeats(), horizon(), step);
  byId("players").querySelectorAll("b").forEach((figure, seat) => {
    figure.textContent = replay.scores[step][seat] ?? "out";
  });
  byId("scrub").value = step;
  byId("step").textContent = `${step} / ${last}`;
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

function toggleRunning() {
  if (!timer && step === last) goTo(0);
  timer = timer ? clearInterval(timer) : setInterval(() => stepBy(1), 500);
  byId("run").textContent = timer ? "Pause" : "Play";
}

function watch(track) {
  replay.track = track % replay.tracks.length;
  byId("viewer").selectedIndex = replay.track;
  showPanes(replay.tracks[replay.track].panes);
  goTo(step);
}

function listen() {
  const jump = Math.max(Math.round(last / 20), 5);
  const keys = {
    ArrowLeft: () => stepBy(-1), ArrowRight: () => stepBy(1),
    PageUp: () => goTo(step - jump), PageDown: () => goTo(step + jump),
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
  byId("viewer").onchange = (event) => watch(event.target.selectedIndex);
  byId("log").onclick = (event) => goTo(Number(event.target.dataset.step ?? step));
  for (const chart of Object.values(charts)) chart.svg.onclick = (event) => goTo(chart.stepAt(event));
  window.onhashchange = followAddress;
}

unpack(byId("frames").textContent).then((unpacked) => {
  replay = unpacked;
  last = byId("scrub").max = replay.scores.length - 1;
  document.title = `${replay.title} replay`;
  viewers = replay.tracks.map(({ seat }) => (seat === null ? "spectator" : `player_${seat}`));
  byId("viewer").append(...viewers.map((name) => element("option", name)));
  byId("view-key").hidden = viewers.length === 1;
  byId("advice").hidden = replay.policy === null;
  byId("outlook").hidden = replay.win_probabilities === null;
  byId("score-name").textContent = replay.score_name;
  byId("outlook-name").textContent = `Probability of winning, as ${replay.policy} sees it from each seat`;
  charts = { scores: new Chart("chart", replay.scores, replay.colours, {}) };
  if (replay.win_probabilities) charts.winning = new Chart("win-probabilities", replay.win_probabilities, replay.colours, { range: [0, 1], format: percent });
  showPicture(byId("board").innerHTML);
  showPlayers(replay.players, replay.colours);
  for (const item of byId("players").children) item.append(element("b"));
  listen();
  followAddress();
});
