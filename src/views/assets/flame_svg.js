// Zoom and search for the flame graph that flame_svg.c writes. Without a script it is still a whole picture.
(() => {
    'use strict';
    const NARROW = 24;
    const picture = document.documentElement;
    const status = document.getElementById('status');
    const panels = Array.from(document.querySelectorAll('.panel'), element => ({
        element,
        frames: Array.from(element.querySelectorAll('.frame'), frame => ({
            element: frame,
            name: frame.lastChild.textContent,
            start: Number(frame.dataset.start),
            weight: Number(frame.dataset.weight),
            y: Number(frame.getAttribute('y')),
        })),
    }));
    let found = '';

    function zoom(panel, focus) {
        const pixels = panel.element.width.baseVal.value;
        panel.focus = focus;
        for (const frame of panel.frames) {
            const start = Math.max(frame.start, focus.start);
            const end = Math.min(frame.start + frame.weight, focus.start + focus.weight);
            const {classList} = frame.element;
            if (classList.toggle('hidden', end <= start)) {
                continue;
            }
            const width = (end - start) / focus.weight;
            classList.toggle('caller', frame.y > focus.y);
            classList.toggle('narrow', width * pixels < NARROW);
            frame.element.setAttribute('x', `${100 * (start - focus.start) / focus.weight}%`);
            frame.element.setAttribute('width', `${100 * width}%`);
        }
    }

    // Returns the share that matches. Callers come first, so a match within another is not counted again.
    function mark(panel, text) {
        let matched = 0;
        let end = 0;
        for (const frame of panel.frames.slice(1)) {
            const matches = text !== '' && frame.name.toLowerCase().includes(text);
            frame.element.classList.toggle('match', matches);
            if (matches && frame.start >= end) {
                matched += frame.weight;
                end = frame.start + frame.weight;
            }
        }
        return matched / (panel.frames[0].weight || 1);
    }

    function search(text) {
        const shares = panels.map(panel => `${(100 * mark(panel, text.toLowerCase())).toFixed(2)}%`);
        found = text ? `Matched: ${shares.join(' and ')}` : '';
        status.textContent = found;
    }

    function addSearchBox() {
        const holder = document.createElementNS(picture.namespaceURI, 'foreignObject');
        const box = document.createElementNS('http://www.w3.org/1999/xhtml', 'input');
        for (const [name, value] of Object.entries({x: '79%', y: 3, width: '20%', height: 24})) {
            holder.setAttribute(name, value);
        }
        box.placeholder = 'Search (/)';
        box.style.cssText = 'box-sizing: border-box; width: 100%';
        box.addEventListener('input', () => search(box.value));
        holder.append(box);
        picture.append(holder);
        return box;
    }

    picture.removeAttribute('viewBox');
    picture.setAttribute('width', '100%');
    const box = addSearchBox();
    for (const panel of panels) {
        const frameOf = event => panel.frames.find(frame => frame.element === event.target.parentNode);
        panel.element.addEventListener('click', event => zoom(panel, frameOf(event) || panel.frames[0]));
        panel.element.addEventListener('mouseover', event => {
            status.textContent = frameOf(event) ? frameOf(event).element.firstChild.textContent : found;
        });
        panel.element.addEventListener('mouseleave', () => {
            status.textContent = found;
        });
    }
    window.addEventListener('keydown', event => {
        if (event.key === '/' && event.target !== box) {
            event.preventDefault();
            box.focus();
        } else if (event.key === 'Escape') {
            box.value = '';
            search('');
            panels.forEach(panel => zoom(panel, panel.frames[0]));
        }
    });
})();
