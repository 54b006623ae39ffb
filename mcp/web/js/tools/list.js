// #/tools: every tool that the token may call, by toolset.

import { catalog, isQueued } from '../lib/catalog.js';
import { fill, h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { href, noteQuery } from '../lib/router.js';
import { searchBox } from '../ui/controls.js';
import { emptyState, pageHead } from '../ui/states.js';

/** Returns what a person wants to read of a description that was written for a model. */
export function summary({ title, description }) {
  const text = description.replace(/ Returns a job_id at once.*$/, '');
  return title && text.startsWith(`${title}: `) ? text.slice(title.length + 2) : text;
}

export function toolsView({ query }) {
  const results = h('div.stack');

  function show(search = '') {
    const terms = search.toLowerCase().split(/\s+/);
    // Small toolsets come first, so that a hundred calculators do not bury the user's own tools.
    const groups = catalog.toolsets.toSorted((a, b) => a.tools.length - b.tools.length).map((toolset) => {
      const matches = (tool) => terms.every((term) => `${toolset.name} ${tool.name} ${tool.description}`.toLowerCase().includes(term));
      return { ...toolset, tools: toolset.tools.map((name) => catalog.tools.get(name)).filter((tool) => tool && matches(tool)) };
    }).filter(({ tools }) => tools.length > 0);
    fill(results, groups.length > 0 ? groups.map(group) : emptyState('search', 'No tool matches', 'Try fewer words. A manifest in TOOLQ_HOME/toolsets adds tools of your own.'));
  }

  function oninput({ target }) {
    noteQuery({ search: target.value });
    show(target.value);
  }

  show(query.search);
  return [
    pageHead('Tools', {
      lead: `${count(catalog.tools.size, 'tool')}, as an MCP client sees them. Choose one to run it.`,
      aside: searchBox('Search the tools', { value: query.search, oninput }),
    }),
    results,
  ];
}

const group = ({ name, description, tools }) => h('section.toolset',
  h('header', h('h2', name), h('p.muted', description)),
  h('ul', tools.map((tool) => h('li', h('a.card.tool', { href: href(['tools', tool.name]) },
    h('span.tool-name', h('strong', tool.title ?? tool.name), isQueued(tool) && h('span.tag', 'job')),
    h('span.tool-summary', summary(tool)))))));
