// Draws a flame graph on a canvas. The canvas is as tall as what is in sight, however deep the graph is.
/* exported FlameGraph */

const ROW_HEIGHT = 20;

class FlameGraph {
    // `look` has fill(frame), isMarked(frame), ink() and outline().
    constructor(canvas, look) {
        this.canvas = canvas;
        this.extent = canvas.parentNode;
        this.scroller = this.extent.parentNode;
        this.look = look;
        this.scroller.addEventListener('scroll', () => this.draw());
        new ResizeObserver(() => this.draw()).observe(this.scroller);
    }

    show(flame) {
        this.flame = flame;
        this.focus = flame.root;
        this.extent.style.height = `${flame.levels.length * ROW_HEIGHT}px`;
        this.scroller.scrollTop = 0;
    }

    frameAt(event) {
        const box = this.canvas.getBoundingClientRect();
        const level = this.flame.levels[Math.floor((event.clientY - box.top + this.scroller.scrollTop) / ROW_HEIGHT)];
        const at = this.focus.start + (event.clientX - box.left) / box.width * this.focus.total;
        return (level || []).find(frame => frame.start <= at && at < frame.start + frame.total);
    }

    draw() {
        const {canvas, scroller} = this;
        const width = scroller.clientWidth;
        const height = Math.min(scroller.clientHeight, this.extent.offsetHeight);
        canvas.style.height = `${height}px`;
        canvas.width = Math.round(width * devicePixelRatio);
        canvas.height = Math.round(height * devicePixelRatio);
        const pen = canvas.getContext('2d');
        pen.scale(devicePixelRatio, devicePixelRatio);
        pen.translate(0, -scroller.scrollTop);
        pen.font = `11px ${getComputedStyle(canvas).getPropertyValue('--code')}`;
        pen.textBaseline = 'middle';
        const letterWidth = pen.measureText('m').width;
        const first = Math.floor(scroller.scrollTop / ROW_HEIGHT);
        for (const level of this.flame.levels.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1)) {
            this.drawLevel(pen, level, width, letterWidth);
        }
    }

    drawLevel(pen, level, width, letterWidth) {
        const {focus, look} = this;
        const scale = width / focus.total;
        let drawn = -1;
        for (const frame of level) {
            const left = Math.max((frame.start - focus.start) * scale, 0);
            const right = Math.min((frame.start + frame.total - focus.start) * scale, width);
            // Of the frames that share a pixel, the first stands for them all.
            if (!(right > left) || right < drawn + 0.5) {
                continue;
            }
            drawn = right;
            const top = frame.depth * ROW_HEIGHT;
            const size = right - left > 3 ? right - left - 1 : Math.max(right - left - 0.3, 0.5);
            pen.globalAlpha = frame.depth < focus.depth ? 0.55 : 1;
            pen.fillStyle = look.fill(frame);
            pen.beginPath();
            pen.roundRect(left, top, size, ROW_HEIGHT - 1, size > 6 ? 2.5 : 0);
            pen.fill();
            if (size > 3 && look.isMarked(frame)) {
                pen.strokeStyle = look.outline();
                pen.lineWidth = 1.5;
                pen.strokeRect(left + 0.75, top + 0.75, size - 1.5, ROW_HEIGHT - 2.5);
            }
            const room = Math.floor((size - 8) / letterWidth);
            if (room >= 3) {
                const {name} = frame.symbol;
                pen.fillStyle = look.ink();
                pen.fillText(name.length > room ? `${name.slice(0, room - 1)}\u2026` : name, left + 5,
                    top + ROW_HEIGHT / 2, size - 8);
            }
        }
    }
}
