// The page's state, and the parts that show it. Names only ever become text nodes.
/* global report, countText, amountText, percentText, changeText, bucketStart, FlameGraph */

const PAGE_SIZE = 200;
const LINK_LIMIT = 50;
const SIDE_B = 1;

const state = {
    viewIndex: report.isComparison ? SIDE_B : 0,
    direction: 'down',
    search: '',
    chosen: null,
    sortColumn: report.isComparison ? 'Change' : 'Self',
    descends: true,
    rowLimit: PAGE_SIZE,
    isDark: matchMedia('(prefers-color-scheme: dark)').matches,
};

const byId = id => document.getElementById(id);
const view = () => report.view(state.viewIndex);
const matches = symbol => symbol !== report.root && symbol.lowerName.includes(state.search);
const capitalized = word => word[0].toUpperCase() + word.slice(1);

function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

function withShare(made, part, whole) {
    made.classList.add('share');
    made.style.setProperty('--share', `${whole ? 100 * part / whole : 0}%`);
    return made;
}

// ---- Colours ----

// The program gets the warm hues, or else the module with the most time of its own. The next few get a hue each.
const moduleHues = (() => {
    const weights = new Map();
    for (const {symbol, self} of view().functions) {
        const isProgram = symbol.module === report.title;
        weights.set(symbol.module, isProgram ? Infinity : (weights.get(symbol.module) || 0) + self);
    }
    const hues = [28, 200, 140, 340, 172];
    const modules = [...weights.keys()].sort((a, b) => weights.get(b) - weights.get(a));
    return new Map(modules.slice(0, hues.length).map((module, index) => [module, hues[index]]));
})();

function shade(hue, saturation, lightness = 0) {
    return state.isDark ? `hsl(${hue} ${saturation * 0.8}% ${62 + lightness}%)`
        : `hsl(${hue} ${saturation}% ${74 + lightness}%)`;
}

function colorOfSymbol(symbol) {
    if (symbol.hash === undefined) {
        symbol.hash = [...symbol.name].reduce((hash, letter) => Math.imul(hash ^ letter.codePointAt(0), 16777619), 7);
    }
    const hue = moduleHues.get(symbol.module);
    const spread = (symbol.hash >>> 8) % 100 / 100 - 0.5;
    const lightness = (symbol.hash >>> 20) % 7 - 3;
    if (hue === undefined || symbol === report.root) {
        return shade(35, 10, lightness + 6);
    }
    return hue < 60 ? shade(hue + 34 * spread, 94, lightness) : shade(hue + 20 * spread, 58, lightness);
}

function beforeAndAfter(own, other) {
    return state.viewIndex === SIDE_B ? [other, own] : [own, other];
}

function colorOfChange(before, after) {
    const part = Math.sqrt(Math.abs(after - before) / (Math.max(before, after) || 1));
    return shade(after > before ? 4 : 210, 95 * part, 14 - 18 * part);
}

const graph = new FlameGraph(byId('flame'), {
    fill(frame) {
        if (state.search) {
            return matches(frame.symbol) ? shade(272, 95, 2) : shade(35, 6, state.isDark ? -8 : 14);
        }
        return report.isComparison ? colorOfChange(...beforeAndAfter(frame.total, frame.other))
            : colorOfSymbol(frame.symbol);
    },
    isMarked: frame => frame.symbol === state.chosen,
    ink: () => '#1f1a14',
    outline: () => (state.isDark ? '#fff' : '#3b2a18'),
});

// ---- The flame graph ----

function showLegend() {
    const entries = report.isComparison ? [['more in B', colorOfChange(1, 4)], ['less in B', colorOfChange(4, 1)]]
        : [...moduleHues].map(([module, hue]) => [module, shade(hue, hue < 60 ? 94 : 58)]);
    byId('legend').replaceChildren(...(entries.length > 1 ? entries : []).map(([text, color]) =>
        element('span', {}, element('i', {style: `background: ${color}`}), text)));
}

// Callers come first, so a match within another is not counted again.
function matchedWeight(flame) {
    let weight = 0;
    let end = 0;
    for (const frame of flame.frames) {
        if (frame.start >= end && matches(frame.symbol)) {
            weight += frame.total;
            end = frame.start + frame.total;
        }
    }
    return weight;
}

function showMerged() {
    const {total, functions, functionCount, edges, edgeCount} = view();
    const {frames, leftOut, heaviest} = graph.flame;
    const remarks = [];
    if (leftOut) {
        remarks.push(`The graph has the heaviest ${countText(frames.length - 1)} paths. Others, of up to ` +
            `${amountText(heaviest)} each and ${percentText(leftOut, total)} in all, are merged into the frame above.`);
    }
    if (functions.length < functionCount) {
        remarks.push(`The table has the heaviest ${countText(functions.length)} functions.`);
    }
    if (edges.length < edgeCount) {
        remarks.push(`Callers and callees list the heaviest ${countText(edges.length)} of ${countText(edgeCount)} ` +
            'pairs.');
    }
    if (report.views.length > 1 && report.threadCount >= report.views.length) {
        remarks.push(`The heaviest ${report.views.length - 1} threads can be chosen.`);
    }
    byId('merged').textContent = remarks.join(' ');
}

function showGraph() {
    const {down, total} = view();
    for (const direction of ['down', 'up']) {
        byId(direction).setAttribute('aria-pressed', state.direction === direction);
    }
    byId('reset').hidden = graph.focus === graph.flame.root;
    byId('matched').textContent =
        state.search ? `${down.leftOut ? 'at least ' : ''}${percentText(matchedWeight(down), total)} matched` : '';
    showLegend();
    showMerged();
    graph.draw();
}

function describe(frame) {
    if (report.isComparison) {
        const [before, after] = beforeAndAfter(frame.total, frame.other);
        return `${amountText(before)} \u2192 ${amountText(after)} (${relativeText(before, after)})`;
    }
    const parts = [`${amountText(frame.total)} (${percentText(frame.total, view().total)})`];
    if (frame.depth && state.direction === 'down') {
        parts.push(`self ${amountText(frame.self)}`);
    }
    if (frame.depth) {
        parts.push(`${view().counts}: ${countText(frame.count)}`);
    }
    return parts.join(' \u00b7 ');
}

function showTooltip(event) {
    const tooltip = byId('tooltip');
    const frame = graph.frameAt(event);
    tooltip.hidden = !frame;
    if (frame) {
        tooltip.replaceChildren(element('b', {}, frame.symbol.name), describe(frame));
        tooltip.style.left = '0';
        tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8), 0)}px`;
        tooltip.style.top = `${event.clientY + 16}px`;
    }
}

// ---- The table ----

function relativeText(before, after) {
    if (!before || !after) {
        return before ? 'gone' : after ? 'new' : '0.0%';
    }
    return changeText(after - before, change => percentText(change, before));
}

function changeCell(change, text) {
    return element('td', {className: change > 0 ? 'more' : change < 0 ? 'less' : ''}, text);
}

// A column has a title, the value that it sorts by, and a maker of cells.
function columns() {
    const {total, counts} = view();
    const plain = (title, value, toText) => ({title, value, cell: row => element('td', {}, toText(value(row)))});
    const change = (title, key, toText) => {
        const value = row => row.after[key] - row.before[key];
        const cell = row => changeCell(value(row), toText(row, value(row)));
        return {title, value: row => Math.abs(value(row)), cell};
    };
    const share = (title, key) => ({
        title,
        value: row => row[key],
        cell: row => withShare(element('td', {className: 'dim'}, percentText(row[key], total)), row[key], total),
    });
    const name = {
        title: 'Function',
        value: row => row.symbol.lowerName,
        cell: row => element('td', {title: row.symbol.name}, row.symbol.name),
    };
    if (!report.isComparison) {
        return [name, plain('Self', row => row.self, amountText), share('Self %', 'self'),
            plain('Total', row => row.total, amountText), share('Total %', 'total'),
            plain(capitalized(counts), row => row.count, countText)];
    }
    const asAmount = (row, amount) => changeText(amount, amountText);
    const relative = {
        ...change('Relative', 'total', row => relativeText(row.before.total, row.after.total)),
        value: row => Math.abs(row.after.total - row.before.total) / (row.before.total || Number.MIN_VALUE),
    };
    return [name, plain('Total A', row => row.before.total, amountText),
        plain('Total B', row => row.after.total, amountText), change('Change', 'total', asAmount), relative,
        change('Self change', 'self', asAmount)];
}

// A comparison lists the functions of B, and those that only A has.
function allRows() {
    if (!report.isComparison) {
        return view().functions;
    }
    const nothing = {total: 0, self: 0};
    const ofB = report.view(SIDE_B).functions.map(row => ({...row, before: row.other || nothing, after: row}));
    const listed = new Set(ofB.map(row => row.symbol));
    return ofB.concat(report.view(0).functions.filter(row => !listed.has(row.symbol))
        .map(row => ({...row, before: row, after: row.other || nothing})));
}

function sortedRows() {
    const {value} = columns().find(column => column.title === state.sortColumn);
    const sign = state.descends ? -1 : 1;
    return allRows().filter(row => matches(row.symbol))
        .sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
}

function heading({title}) {
    const onclick = () => {
        state.descends = state.sortColumn === title ? !state.descends : title !== 'Function';
        state.sortColumn = title;
        showTable();
    };
    const cell = element('th', {}, element('button', {type: 'button', onclick}, title));
    if (title === state.sortColumn) {
        cell.setAttribute('aria-sort', state.descends ? 'descending' : 'ascending');
    }
    return cell;
}

function showTable() {
    const shown = columns();
    const rows = sortedRows();
    document.querySelector('thead tr').replaceChildren(...shown.map(heading));
    document.querySelector('tbody').replaceChildren(...rows.slice(0, state.rowLimit).map(row => element('tr', {
        symbol: row.symbol,
        tabIndex: 0,
        className: row.symbol === state.chosen ? 'chosen' : '',
        onclick: () => choose(row.symbol),
        onkeydown: event => event.key !== 'Enter' || choose(row.symbol),
    }, ...shown.map(column => column.cell(row)))));
    byId('more').hidden = rows.length <= state.rowLimit;
}

// ---- The chosen function ----

// Empty buckets are added on both sides, up to a number that the marks of the axis divide.
function padded([first, ...counts]) {
    const length = Math.max(Math.ceil(counts.length / 4) * 4, 24);
    const before = Math.min(Math.floor((length - counts.length) / 2), first);
    return [first - before, Array.from({length}, (_, index) => counts[index - before] || 0)];
}

function showHistogram(histogram) {
    byId('latency').hidden = !histogram.length;
    if (!histogram.length) {
        return;
    }
    const [first, counts] = padded(histogram);
    const rangeOf = index => `${amountText(bucketStart(first + index))}\u2013` +
        amountText(bucketStart(first + index + 1));
    const highest = Math.max(...counts);
    const sum = counts.reduce((a, b) => a + b, 0);
    // The square root keeps the rare, slow calls in sight.
    byId('histogram').replaceChildren(...counts.map((count, index) => element('div', {
        title: `${rangeOf(index)}: ${countText(count)}`,
        style: `height: ${count ? Math.max(100 * Math.sqrt(count / highest), 3) : 0}%`,
    })));
    byId('axis').replaceChildren(...[0, 0.25, 0.5, 0.75, 1].map(part =>
        element('span', {}, amountText(bucketStart(first + part * counts.length)))));
    const percentile = share => {
        let seen = 0;
        return rangeOf(counts.findIndex(count => (seen += count) > share * sum));
    };
    byId('percentiles').textContent = `median ${percentile(0.5)} \u00b7 p99 ${percentile(0.99)}`;
}

function showLinks(id, ownEnd, otherEnd, whole) {
    const edges = view().edges.filter(edge => edge[ownEnd] === state.chosen && edge[otherEnd] !== report.root);
    const links = edges.slice(0, LINK_LIMIT).map(edge => withShare(element('button', {
        type: 'button',
        className: 'link',
        title: `${edge[otherEnd].name}\n${view().counts}: ${countText(edge.count)}`,
        onclick: () => choose(edge[otherEnd]),
    }, element('span', {}, edge[otherEnd].name), element('span', {className: 'dim'}, amountText(edge.total))),
    edge.total, whole));
    if (edges.length > LINK_LIMIT || !edges.length) {
        links.push(element('div', {className: 'dim'}, edges.length ? `${edges.length - LINK_LIMIT} more` : 'none'));
    }
    byId(id).replaceChildren(...links);
}

function showDetails() {
    const {chosen} = state;
    const row = view().functions.find(other => other.symbol === chosen);
    byId('details').hidden = !chosen;
    if (!chosen) {
        return;
    }
    const figures = row ? [`${view().counts}: ${countText(row.count)}`, `total ${amountText(row.total)}`]
        : [`not among the functions listed for ${view().label}`];
    byId('chosen').textContent = chosen.name;
    byId('origin').textContent = [chosen.module, chosen.source, ...figures].filter(Boolean).join(' \u00b7 ');
    showHistogram(row ? row.histogram : []);
    showLinks('callers', 'callee', 'caller', row ? row.total : 0);
    showLinks('callees', 'caller', 'callee', row ? row.total : 0);
}

function choose(symbol) {
    state.chosen = symbol;
    for (const line of document.querySelectorAll('tbody tr')) {
        line.classList.toggle('chosen', line.symbol === symbol);
    }
    showDetails();
    showGraph();
}

// ---- The whole ----

function showSummary() {
    const {total, count, counts, functionCount, pathCount} = view();
    const [before, after] = report.isComparison ? [report.view(0).total, report.view(SIDE_B).total] : [];
    const facts = [
        !report.isComparison && [amountText(total), report.measure],
        report.isComparison && !report.isOfShares &&
            [`${amountText(before)} \u2192 ${amountText(after)}`, relativeText(before, after)],
        report.isOfShares && ['Shares:', 'A is scaled to the total of B'],
        counts !== report.measure && [countText(count), counts],
        [countText(functionCount), 'functions'],
        [countText(pathCount), 'paths'],
        report.threadCount > 1 && [countText(report.threadCount), 'threads'],
        report.isFiltered && ['', 'filtered'],
    ];
    byId('summary').replaceChildren(...facts.filter(Boolean).map(([figure, word]) =>
        element('span', {}, element('b', {}, figure), ` ${word}`)));
}

function showTheme() {
    document.documentElement.dataset.theme = state.isDark ? 'dark' : 'light';
    byId('theme').textContent = state.isDark ? 'Light' : 'Dark';
}

function showAll() {
    graph.show(view()[state.direction]);
    showTheme();
    showSummary();
    showTable();
    showDetails();
    showGraph();
}

function zoom(frame) {
    graph.focus = frame;
    choose(frame.depth ? frame.symbol : state.chosen);
}

function search(text) {
    byId('search').value = text;
    state.search = text.toLowerCase();
    state.rowLimit = PAGE_SIZE;
    showTable();
    showGraph();
}

function listen() {
    const on = (id, type, action) => byId(id).addEventListener(type, action);
    for (const direction of ['down', 'up']) {
        on(direction, 'click', () => {
            state.direction = direction;
            showAll();
        });
    }
    on('view', 'change', event => {
        state.viewIndex = event.target.selectedIndex;
        showAll();
    });
    on('theme', 'click', () => {
        state.isDark = !state.isDark;
        showTheme();
        showGraph();
    });
    on('more', 'click', () => {
        state.rowLimit += 2 * PAGE_SIZE;
        showTable();
    });
    on('reset', 'click', () => zoom(graph.flame.root));
    on('search', 'input', event => search(event.target.value));
    on('flame', 'click', event => zoom(graph.frameAt(event) || graph.focus));
    on('flame', 'mousemove', showTooltip);
    on('flame', 'mouseleave', () => {
        byId('tooltip').hidden = true;
    });
    window.addEventListener('keydown', event => {
        if (event.key === '/' && event.target !== byId('search')) {
            event.preventDefault();
            byId('search').focus();
        } else if (event.key === 'Escape') {
            search('');
            zoom(graph.flame.root);
        }
    });
}

document.title = `${report.title} \u2013 calltrie`;
byId('title').textContent = report.title;
byId('warnings').append(...report.warnings.map(text => element('p', {className: 'note'}, capitalized(text))));
byId('view').append(...report.views.map(({label}) => element('option', {}, label)));
byId('view').selectedIndex = state.viewIndex;
byId('view').hidden = report.views.length < 2;
state.chosen = (sortedRows()[0] || {symbol: null}).symbol;
listen();
showAll();
