#include "tracker/web/page.h"

namespace hone::web {

const std::string_view page_markup = R"html(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<title>Hone fleet</title>
<link rel=icon href="data:,">
<link rel=stylesheet href=page.css>
<script type=module src=page.js></script>
<header><h1>Hone fleet</h1><p><span id=about></span> <a href=metrics>Metrics</a></header>
<noscript><p>This page needs JavaScript. <code>hone devices</code> prints the same list.</noscript>
<p id=stale role=alert hidden></p>
<main>
  <dl>
    <div><dt>devices connected<dd id=connected></div>
    <div><dt>busy<dd id=busy></div>
    <div><dt>need attention<dd id=troubled></div>
    <div><dt>jobs queued<dd id=queued></div>
    <div><dt>jobs a second<dd id=rate></div>
    <div><dt>commands connected<dd id=clients></div>
  </dl>
  <ul id=advice></ul>
  <h2>Pools</h2>
  <div class=scroll><table id=pools></table></div>
  <div class=bar>
    <h2>Devices</h2>
    <input id=filter type=search aria-label="Filter the devices"
      placeholder="Filter by name, key, state or address">
    <p id=count></p>
    <button id=previous>Previous</button><button id=next>Next</button>
  </div>
  <div class=scroll><table id=devices></table></div>
</main>
)html";

const std::string_view page_style = R"css(
:root { color-scheme: light dark; --text: #1d2430; --soft: #5b6575; --rule: #dfe3ea; --paper: #fff;
  --panel: #f5f7fa; --accent: #1f66c1; --good: #1b7440; --warn: #8a5a00; --bad: #b3261e }
@media (prefers-color-scheme: dark) { :root { --text: #e4e8ef; --soft: #9aa5b5; --rule: #343b47;
  --paper: #14181f; --panel: #1d232d; --accent: #6aa9f5; --good: #6fcf97; --warn: #e6b450;
  --bad: #f2867e } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--text); background: var(--paper);
  max-width: 1400px; margin: 0 auto; padding: 16px 24px 48px }
header, .bar { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 12px }
h1 { margin: 0; font-size: 24px } h2 { margin: 24px 0 8px; font-size: 17px }
p { margin: 0; color: var(--soft) } a { color: var(--accent) } #count { margin-left: auto }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 10px }
dl div { background: var(--panel); border-radius: 6px; padding: 10px 14px }
dt { color: var(--soft) } dd { margin: 0; font-size: 24px; font-weight: 600; min-height: 35px }
dd, table { font-variant-numeric: tabular-nums }
#stale, #advice li { margin-top: 8px; padding: 8px 12px; color: var(--text);
  background: var(--panel); border-left: 4px solid var(--bad); overflow-wrap: anywhere }
#advice { list-style: none; margin: 0; padding: 0 } .stale main { opacity: .5 }
input, button { font: inherit } input { width: 320px; max-width: 100%; padding: 3px 8px }
.scroll { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { padding: 4px 8px; text-align: left; white-space: nowrap;
  border-bottom: 1px solid var(--rule) }
td { max-width: 270px; overflow: hidden; text-overflow: ellipsis; unicode-bidi: isolate }
th button { padding: 0; border: 0; background: none; color: var(--soft); cursor: pointer;
  font-weight: 600 }
[aria-sort=ascending] button::after { content: " \2191" }
[aria-sort=descending] button::after { content: " \2193" }
tbody tr:hover { background: var(--panel) } .number { text-align: right }
.idle { color: var(--good) } .busy { color: var(--accent) }
.paused, .draining, .drained { color: var(--warn) }
.quarantined, .lost, .incompatible, .alarm { color: var(--bad); font-weight: 600 }
)css";

const std::string_view page_script = R"js(
// Laying out a table takes time for each row, so a page of them keeps any fleet responsive.
const pageRows = 100;
const mostAdvice = 5;
const states = ["incompatible", "lost", "quarantined", "drained", "draining", "paused", "busy", "idle"];
const absent = ["incompatible", "lost"];
const troubled = [...absent, "quarantined"];

const byId = id => document.getElementById(id);
const numbers = new Intl.NumberFormat("en", {maximumFractionDigits: 1});
const collator = new Intl.Collator("en", {numeric: true});
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const countIn = (devices, wanted) => sum(devices, device => wanted.includes(device.state));

// Every string of a runner's reaches the page through this.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function resize(parent, count, make) {
  while (parent.children.length > count) parent.lastChild.remove();
  while (parent.children.length < count) parent.append(make());
}

function timeText(seconds) {
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60]])
    if (seconds >= 2 * length) return `${Math.floor(seconds / length)} ${unit}`;
  return `${Math.floor(seconds)} s`;
}

const textColumn = (title, value) => ({title, value: item => value(item) ?? ""});
const numberColumn = (title, value, text = numbers.format) =>
  ({title, value, text, style: () => "number", isNumber: true});

// A click on a heading sorts by that column, and another reverses it.
class Table {
  constructor(element, columns) {
    this.columns = columns;
    this.order = {column: columns[0], sign: 1};
    this.body = element.createTBody();
    const heading = element.createTHead().insertRow();
    for (const column of columns) {
      column.heading = heading.appendChild(document.createElement("th"));
      column.heading.className = column.isNumber ? "number" : "";
      const button = column.heading.appendChild(document.createElement("button"));
      setText(button, column.title);
      button.onclick = () => {
        const first = column.isNumber ? -1 : 1;
        this.order = {column, sign: this.order.column === column ? -this.order.sign : first};
        draw();
      };
    }
  }

  sorted(items) {
    const {column: {value, isNumber, compare}, sign} = this.order;
    const order = compare ?? (isNumber ? (a, b) => a - b : collator.compare);
    return [...items].sort((a, b) => sign * order(value(a), value(b)));
  }

  // It changes only the cells that differ, so a selection and the scrolling stay.
  show(items) {
    const direction = this.order.sign > 0 ? "ascending" : "descending";
    for (const column of this.columns)
      column.heading.ariaSort = column === this.order.column ? direction : null;
    resize(this.body, items.length, () => document.createElement("tr"));
    items.forEach((item, index) => {
      const row = this.body.rows[index];
      resize(row, this.columns.length, () => document.createElement("td"));
      this.columns.forEach(({value, text = String, style = () => ""}, place) => {
        const cell = row.cells[place], shown = text(value(item));
        setText(cell, shown);
        if (cell.className !== style(item)) cell.className = style(item);
        if (cell.title !== shown) cell.title = shown;
      });
    });
  }
}

const poolTable = new Table(byId("pools"), [
  textColumn("key", pool => pool.key),
  numberColumn("devices", pool => pool.devices.length),
  ...[...states].reverse().map(state => ({
    ...numberColumn(state, pool => countIn(pool.devices, [state])),
    style: pool => `number ${countIn(pool.devices, [state]) > 0 ? state : ""}`,
  })),
  numberColumn("jobs queued", pool => pool.queued),
]);

const deviceTable = new Table(byId("devices"), [
  textColumn("key", device => device.key),
  textColumn("name", device => device.name),
  {...textColumn("state", device => device.state), style: device => device.state,
   compare: (a, b) => states.indexOf(a) - states.indexOf(b)},
  numberColumn("jobs", device => device.jobs),
  numberColumn("failures", device => device.failures),
  numberColumn("last contact", device => device.last_contact_seconds ?? Number.MAX_VALUE,
               seconds => seconds === Number.MAX_VALUE ? "unknown" : `${timeText(seconds)} ago`),
  textColumn("version", device => device.version),
  textColumn("address", device => device.address),
  textColumn("credential", device => device.credential),
  textColumn("runner", device => device.runner),
  textColumn("target", device => device.target),
]);

let fleet = null;
let page = 0;
let recent = [];  // The tracker's clock and its count of jobs, over the last ten seconds.
let heardAt = null;

function drawSummary() {
  const {devices, queues} = fleet;
  const [[from, before], [to, after]] = [recent[0], recent.at(-1)];
  const figures = {
    connected: devices.length - countIn(devices, absent),
    busy: countIn(devices, ["busy", "draining"]),
    troubled: countIn(devices, troubled),
    queued: sum(queues, queue => queue.queued),
    rate: to > from ? (after - before) / (to - from) : null,
    clients: fleet.clients,
  };
  for (const [id, figure] of Object.entries(figures))
    setText(byId(id), figure === null ? "" : numbers.format(figure < 100 ? figure : Math.round(figure)));
  byId("troubled").classList.toggle("alarm", figures.troubled > 0);
  setText(byId("about"), `Hone ${fleet.version}, protocol ${fleet.protocol}, ` +
                         `up for ${timeText(fleet.uptime_seconds)}.`);

  const lines = devices.filter(device => device.advice)
    .map(device => `\u2068${device.name}\u2069 cannot join: ${device.advice}.`);
  if (lines.length > mostAdvice + 1)
    lines.splice(mostAdvice, Infinity, `${lines.length - mostAdvice} more runners cannot join.`);
  resize(byId("advice"), lines.length, () => document.createElement("li"));
  lines.forEach((line, index) => setText(byId("advice").children[index], line));
}

function drawPools() {
  const pools = new Map(fleet.queues.map(queue => [queue.key, {...queue, devices: []}]));
  for (const device of fleet.devices) {
    if (!pools.has(device.key)) pools.set(device.key, {key: device.key, queued: 0, devices: []});
    pools.get(device.key).devices.push(device);
  }
  poolTable.show(poolTable.sorted(pools.values()));
}

function drawDevices() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matches = ({key, name, state, version, address, target}) => {
    const text = [key, name, state, version, address, target].join(" ").toLowerCase();
    return words.every(word => text.includes(word));
  };
  const devices = deviceTable.sorted(fleet.devices.filter(matches));
  const lastPage = Math.max(0, Math.ceil(devices.length / pageRows) - 1);
  page = Math.min(page, lastPage);
  const first = page * pageRows, shown = devices.slice(first, first + pageRows);
  deviceTable.show(shown);
  const none = fleet.devices.length > 0 ? "No device matches." : "No runner has joined.";
  setText(byId("count"), shown.length === 0 ? none :
    `${numbers.format(first + 1)} to ${numbers.format(first + shown.length)} ` +
    `of ${numbers.format(devices.length)}`);
  for (const [id, end] of [["previous", 0], ["next", lastPage]])
    Object.assign(byId(id), {hidden: lastPage === 0, disabled: page === end});
}

function draw() {
  if (!fleet) return;
  drawSummary();
  drawPools();
  drawDevices();
}

function take(status) {
  fleet = status;
  fleet.devices.sort((a, b) => collator.compare(a.name, b.name));  // Ties stay in this order.
  heardAt = new Date();
  const now = status.uptime_seconds;
  recent = recent.filter(([time, jobs]) => time <= now && time >= now - 10 && jobs <= status.jobs_finished);
  recent.push([now, status.jobs_finished]);
  draw();
}

async function refresh() {
  const status = await fetch("status.json", {signal: AbortSignal.timeout(10000)})
    .then(response => response.ok ? response.json() : null).catch(() => null);
  if (status) take(status);
  document.body.classList.toggle("stale", !status);
  byId("stale").hidden = Boolean(status);
  setText(byId("stale"), "The tracker does not answer." +
    (heardAt ? ` This is what it said at ${heardAt.toLocaleTimeString()}.` : ""));
}

byId("filter").oninput = () => { page = 0; draw(); };
byId("previous").onclick = () => { --page; draw(); };
byId("next").onclick = () => { ++page; draw(); };

for (;; await new Promise(resolve => setTimeout(resolve, 1000)))
  if (!document.hidden || !fleet) await refresh();
)js";

}  // namespace hone::web
