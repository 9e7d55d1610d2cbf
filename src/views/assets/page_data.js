// Unpacks what page_data.c wrote, and puts its numbers into words.
/* exported report, countText, amountText, percentText, changeText, bucketStart */
'use strict';

const report = (() => {
    const data = JSON.parse(document.getElementById('data').textContent);

    function unpack(list, width, make) {
        const rows = [];
        for (let at = 0; at < list.length; at += width) {
            rows.push(make(list.slice(at, at + width)));
        }
        return rows;
    }

    // A function is one object in all views. The first stands for the root.
    const symbols = unpack(data.names, 3, ([name, module, source]) =>
        ({name, module, source, lowerName: name.toLowerCase()}));

    // Frames come parents first.
    function unpackFlame(flame) {
        const starts = [0];
        const levels = [];
        const frames = unpack(flame.frames, data.isComparison ? 6 : 5, ([id, depth, total, self, count, other]) => {
            const frame = {symbol: symbols[id], depth, start: starts[depth], total, self, count, other};
            starts[depth + 1] = frame.start;
            starts[depth] += total;
            (levels[depth] = levels[depth] || []).push(frame);
            return frame;
        });
        return {frames, levels, root: frames[0], leftOut: flame.leftOut, heaviest: flame.heaviest};
    }

    function unpackFunction([id, total, self, count, histogram, hasTwin, ...twin]) {
        const other = hasTwin ? {total: twin[0], self: twin[1], count: twin[2]} : null;
        return {symbol: symbols[id], total, self, count, histogram, other};
    }

    const unpacked = new Map();

    function view(index) {
        if (!unpacked.has(index)) {
            const packed = data.views[index];
            unpacked.set(index, {
                ...packed,
                total: packed.down.frames[2],
                down: unpackFlame(packed.down),
                up: unpackFlame(packed.up),
                functions: unpack(packed.functions, data.isComparison ? 9 : 5, unpackFunction),
                edges: unpack(packed.edges, 4, ([caller, callee, total, count]) =>
                    ({caller: symbols[caller], callee: symbols[callee], total, count})),
            });
        }
        return unpacked.get(index);
    }

    return {...data, root: symbols[0], view};
})();

function countText(count) {
    return Math.round(count).toLocaleString('en-US');
}

function amountText(amount) {
    if (report.unit !== 'nanoseconds') {
        return amount < 1e9 ? countText(amount) : `${(amount / 1e9).toFixed(2)} G`;
    }
    const units = [[1e9, 's'], [1e6, 'ms'], [1e3, '\u00b5s']];
    const [scale, unit] = units.find(([size]) => amount >= size * 0.9995) || [1, 'ns'];
    const value = amount / scale;
    return `${value.toFixed(scale === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

function percentText(part, whole) {
    const percent = whole ? 100 * part / whole : 0;
    return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

function changeText(change, toText) {
    return (change > 0 ? '+' : change < 0 ? '\u2212' : '') + toText(Math.abs(change));
}

// As in model/histogram.h.
function bucketStart(bucket) {
    return bucket < 4 ? bucket : (4 + bucket % 4) * 2 ** (Math.floor(bucket / 4) - 1);
}
