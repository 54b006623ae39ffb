// A job's log: it follows the end, scrolls back as far as the log goes, and is searched on the server.

import { fill, h, patch } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { keepFresh } from '../lib/live.js';
import { call } from '../lib/mcp.js';
import { href, noteQuery } from '../lib/router.js';
import { searchBox, toggle } from '../ui/controls.js';
import { icon } from '../ui/icons.js';
import { cardHead, failureNotice } from '../ui/states.js';
import { LogPane } from './log-pane.js';

const PAGE_LINES = 250;
const TYPING_PAUSE = 250;
const FINAL = ['succeeded', 'failed', 'cancelled'];

/** The query's `search`, `regex` and `line` say where to start, and are kept up to date. */
export function logCard(id, query, signal) {
  const pane = new LogPane();
  const total = h('span.muted');
  const message = h('div.log-message');
  const toEnd = h('button.button.log-end', { hidden: true, onclick: () => open({ line: 0 }) }, icon('down'), 'Go to the end');
  const box = searchBox('Search the log', { value: query.search, oninput });
  const input = box.querySelector('input');
  let place = { search: query.search ?? '', regex: Boolean(query.regex), line: Math.max(0, Number.parseInt(query.line, 10) || 0) };
  let watch, typing, refresh;

  /** Starts over, at a line or at the end. */
  function open(changes) {
    place = { ...place, ...changes };
    if (changes) noteQuery({ ...place, regex: place.regex && 'yes' });
    watch?.abort();
    watch = new AbortController();
    const reader = new Reader(id, place, pane, row, AbortSignal.any([signal, watch.signal]));
    refresh = keepFresh({
      uri: `toolq://jobs/${id}/log`,
      signal: reader.signal,
      onError(error) {
        pane.clear();
        fill(message, failureNotice({ message: error.message }));
      },
      async load() {
        const page = await reader.read();
        const isFinal = FINAL.includes(page.status);
        patch(total, page.total_lines > 0 && count(page.total_lines, 'line'));
        patch(message, !pane.node.hasChildNodes() && h('p', silence(place.search, isFinal)));
        toEnd.hidden = pane.atBottom && !pane.hasLater;
        // The last lines may reach the store just after the job's end does.
        return isFinal && reader.reads > 2 ? Infinity : page.total_lines > 0 && !isFinal ? 5000 : 1500;
      },
    });
  }

  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(() => !signal.aborted && open({ search: input.value, line: 0 }), TYPING_PAUSE);
  }

  function showInPlace(event, line) {
    event.preventDefault();
    input.value = '';
    open({ search: '', line });
    pane.node.focus();
  }

  const row = (line, text) => h('div', { 'data-line': line },
    // Without a search they are left out of the tab order, being a thousand.
    h('a', { href: href(['jobs', id], { line }), tabindex: place.search ? null : -1, title: place.search ? 'Show among its neighbours' : null, onclick: (event) => showInPlace(event, line) }, line),
    h('span', highlighted(text, place.regex ? '' : place.search)));

  pane.node.onscroll = () => {
    toEnd.hidden = pane.atBottom && !pane.hasLater;
    if ((pane.atTop && pane.hasEarlier) || pane.atBottom) refresh();
  };
  open();
  return h('section.card.log',
    cardHead('Log', total, h('div.log-tools',
      box,
      toggle('.*', (regex) => open({ regex }), { title: 'Search with a regular expression', on: place.regex }),
      h('button.toggle', { onclick: () => open({ line: 1 }) }, 'Start'))),
    h('div.log-body', message, pane.node, toEnd));
}

function silence(search, isFinal) {
  if (search) return 'No line matches.';
  return isFinal ? 'The job wrote no output.' : 'No output yet.';
}

function highlighted(text, search) {
  const at = search ? text.toLowerCase().indexOf(search.toLowerCase()) : -1;
  return at < 0 ? text : [text.slice(0, at), h('mark', text.slice(at, at + search.length)), text.slice(at + search.length)];
}

/** A Reader fills a pane with whichever lines its scroll position calls for. */
class Reader {
  reads = 0;

  constructor(id, place, pane, row, signal) {
    Object.assign(this, { id, place, pane, row, signal });
  }

  /** Returns the page that it read. */
  async read() {
    const { pane, place } = this;
    let page;
    if (this.reads === 0) page = await (place.line ? this.#startAt(place.line) : this.#startAtEnd());
    else if (pane.atTop && pane.hasEarlier) page = await this.#readEarlier();
    else if (pane.atBottom) page = await this.#readLater();
    else page = await this.#fetch({ search: undefined, limit: 1 }); // the reader is busy with what is there; only the total moves
    this.reads++;
    return page;
  }

  async #fetch(args) {
    const { search, regex } = this.place;
    const page = await call('get_job_log', { job_id: this.id, limit: PAGE_LINES, search: search || undefined, regex, ...args }, { signal: this.signal });
    return { ...page, rows: numbered(page).map(([line, text]) => this.row(line, text)) };
  }

  #restart(page, { hasEarlier, hasLater }) {
    this.pane.clear();
    Object.assign(this.pane, { hasEarlier, hasLater, next: page.next_line });
    this.pane.append(page.rows);
  }

  async #startAtEnd() {
    const page = await this.#fetch({});
    this.#restart(page, { hasEarlier: page.cursor !== null, hasLater: false });
    this.pane.scrollToBottom();
    return page;
  }

  async #startAt(line) {
    const from = Math.max(1, line - PAGE_LINES / 10);
    const page = await this.#fetch({ from_line: from });
    if (page.rows.length === 0) return this.#startAtEnd();
    this.#restart(page, { hasEarlier: from > 1, hasLater: page.cursor !== null });
    this.pane.node.scrollTop = 0;
    this.pane.reveal(line);
    return page;
  }

  async #readEarlier() {
    const page = await this.#fetch({ cursor: `before-${this.pane.first}` });
    this.pane.hasEarlier = page.cursor !== null;
    this.pane.prepend(page.rows);
    return page;
  }

  async #readLater() {
    const { pane } = this;
    const page = await this.#fetch({ from_line: pane.next });
    const following = !pane.hasLater && pane.atBottom;
    if (following && page.cursor) return this.#startAtEnd(); // the job writes faster than anyone reads
    Object.assign(pane, { hasLater: page.cursor !== null, next: page.next_line });
    pane.append(page.rows);
    if (following) pane.scrollToBottom();
    return page;
  }
}

/** Pairs the lines of a page with their numbers. A line that marks a gap stands for all that were dropped. */
function numbered({ lines, line_numbers: numbers, first_line: first }) {
  let next = first;
  return lines.map((text, i) => {
    const line = numbers?.[i] ?? next;
    next = line + Number(/^\[toolq: (\d+) lines dropped here\]$/.exec(text)?.[1] ?? 1);
    return [line, text];
  });
}
