
/** Worst first. */
const HEADLINES = {
  rejected: "Turning tasks away",
  slow_task: "A task is stuck or slow",
  slow_queue: "Tasks wait too long",
  queue: "The queue is filling",
  busy: "Out of workers",
};
const KINDS = Object.keys(HEADLINES);
const TASKS_SHOWN = 3;
const EVENTS_SHOWN = 8;

const byId = (id) => document.getElementById(id);
const clock = (time) => new Date(time * 1000).toLocaleTimeString("en-GB");
const tag = (tone, text) => element("span", `tag ${tone}`, text);
const row = (...cells) => element("tr", "", cells.map((cell) => element("td", "", cell)));
const severity = (pool) => Math.min(KINDS.length, ...pool.alarms.map(({ kind }) => KINDS.indexOf(kind)));

/** What the reader has unfolded, which outlasts each redraw. */
const unfolded = new Set();

function fold(key, summary, content) {
  const details = element("details", "", element("summary", "", summary), content);
  details.open = unfolded.has(key);
  details.ontoggle = () => (details.open ? unfolded.add(key) : unfolded.delete(key));
  return details;
}

function charts(pool) {
  const last = pool.history.at(-1) ?? {};
  const has = (kind) => pool.alarms.some((alarm) => alarm.kind === kind);
  return [
    {
      title: "Workers", figure: `${pool.active} of ${pool.max_workers} busy`, isBad: has("busy"),
      lines: [["active", "busy", "blue"], ["workers", "live", "green"], ["max_workers", "limit", "faint"]],
    },
    {
      title: "Queue", figure: `${pool.queued} of ${pool.queue_capacity ?? "∞"}`, isBad: has("queue"),
      lines: [["queued", "peak", "blue"], ["queue_capacity", "limit", "faint"]],
    },
    {
      title: "Throughput", figure: `${rate(last.offered)} in, ${rate(last.finished)} out`, format: rate,
      lines: [["finished", "out", "blue"], ["offered", "in", "faint"], ["failed", "failed", "amber"]],
    },
    {
      title: "Rejections", figure: rate(last.rejected), format: rate, isBad: has("rejected"),
      lines: [["rejected", "turned away", "blue"]],
    },
    {
      title: "Latency, p99", figure: `wait ${duration(last.wait_p99)}, run ${duration(last.run_p99)}`,
      format: duration, isBad: has("slow_queue"),
      lines: [["wait_p99", "wait", "blue"], ["run_p99", "run", "amber"]],
    },
  ].map((options) => chart(pool.history, options));
}

function advice({ advice }) {
  if (!advice) return element("p", "faint", "No sizing problem in the recent samples.");
  const settings = Object.entries(advice.suggested).map(([key, value]) => element("code", "", `${key} = ${value}`));
  return [
    element("p", "", element("b", "", advice.summary), " ", element("span", "faint", advice.evidence)),
    settings.length > 0 && element("p", "", "Try ", settings),
  ];
}

function running(pool) {
  if (pool.running.length === 0) return element("p", "faint", "None.");
  const limit = pool.alarms.find(({ kind }) => kind === "slow_task")?.threshold ?? Infinity;
  const rows = pool.running.map(({ name, worker, age, stack }) => {
    const label = name ?? "(unnamed)";
    const task = stack ? fold(`stack ${worker}`, label, element("pre", "", stack)) : label;
    return row(age >= limit ? tag("bad", duration(age)) : duration(age), task, element("span", "faint", worker));
  });
  const rest = rows.splice(TASKS_SHOWN);
  const more = rest.length > 0 && fold(`tasks ${pool.name}`, `${rest.length} more`, element("table", "", rest));
  return [element("table", "", rows), more];
}

function card(pool) {
  const { core_workers, max_workers, growth, rejection } = pool.settings;
  const state = pool.paused ? "paused" : pool.state;
  const tone = pool.alarms.length > 0 ? "bad" : pool.advice ? "warn" : "good";
  return element("article", `card ${tone}`,
    element("div", "title",
      element("h2", "", pool.name),
      pool.alarms.map(({ kind }) => tag("bad", kind)),
      pool.advice && tag("warn", pool.advice.diagnosis),
      state !== "running" ? tag("warn", state) : tone === "good" && tag("good", "healthy"),
      element("span", "faint", `core ${core_workers} · max ${max_workers} · ${growth} · ${rejection}`)),
    element("div", "charts", charts(pool)),
    element("div", "notes",
      element("div", "", element("h3", "", "Advice"), advice(pool)),
      element("div", "", element("h3", "", "Running tasks, oldest first"), running(pool))));
}

function showVerdict(tone, headline, rows) {
  byId("verdict").className = tone;
  byId("verdict").replaceChildren(element("h1", "", headline), element("table", "", rows));
  document.title = `${headline} · corepool`;
}

function verdict({ pools, source_fault, time }) {
  const troubled = pools.filter((pool) => pool.alarms.length > 0);
  const rows = troubled.map((pool) => {
    const { kind, detail, since } = pool.alarms.find((alarm) => alarm.kind === KINDS[severity(pool)]);
    const why = [detail, pool.advice && element("p", "", element("b", "", pool.advice.summary))];
    const age = element("span", "faint", `for ${duration(Math.max(1, time - since))}`);
    return row(pool.name, element("b", "", HEADLINES[kind]), age, why);
  });
  if (source_fault) rows.push(row("config", element("b", "", "Not applied"), "", source_fault));
  if (troubled.length > 0) {
    showVerdict("bad", `${troubled.length} of ${pools.length} ${pools.length === 1 ? "pool" : "pools"} in trouble`, rows);
  } else {
    showVerdict(source_fault ? "warn" : "good", pools.length > 0 ? "No pool is in trouble" : "No pools yet", rows);
  }
}

function eventRow({ time, event, resolved, message }) {
  const tone = resolved ? "good" : { alarm: "bad", refused: "bad", warning: "warn" }[event] ?? "";
  return row(element("span", "faint", clock(time)), tag(tone, resolved ? "resolved" : event), message);
}

function draw(status) {
  status.pools.sort((a, b) => severity(a) - severity(b) || a.name.localeCompare(b.name));
  const samples = Math.min(SLOTS, Math.max(30, ...status.pools.map((pool) => pool.history.length)));
  const span = `charts span ${duration(samples * status.sample_interval)}`;
  const about = [`pid ${status.pid}`, `${status.cpus} CPUs`, status.source, span, clock(status.time)];
  byId("about").textContent = about.filter(Boolean).join(" · ");
  verdict(status);
  byId("pools").replaceChildren(...status.pools.map(card));
  const events = status.events.reverse().map(eventRow);
  const older = events.splice(EVENTS_SHOWN);
  if (older.length > 0) events.push(row("", "", fold("events", `${older.length} older`, element("table", "", older))));
  byId("events").replaceChildren(...events);
}

async function refresh() {
  try {
    const response = await fetch("status.json?history", { signal: AbortSignal.timeout(5000) });
    const status = await response.json();
    // A redraw would take away text that is being copied.
    if (getSelection().isCollapsed) draw(status);
    document.body.className = "";
  } catch (error) {
    document.body.className = "stale";
    showVerdict("bad", "The process does not answer", [row("These figures are old.", error.message)]);
  }
  setTimeout(refresh, 1000);
}

refresh();
