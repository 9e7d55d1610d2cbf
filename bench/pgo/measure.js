// What Duktape is measured on: trees, a sieve, edit distances and word counts.
function Node(left, right) {
    this.left = left;
    this.right = right;
}
Node.prototype.count = function () { return this.left ? 1 + this.left.count() + this.right.count() : 1; };

function grow(depth) { return depth ? new Node(grow(depth - 1), grow(depth - 1)) : new Node(null, null); }

function primes(limit) {
    var crossed = [], found = 0, i;
    for (i = 0; i < limit; i++)
        crossed.push(false);
    for (i = 2; i < limit; i++)
        if (!crossed[i] && ++found)
            for (var j = i * 2; j < limit; j += i)
                crossed[j] = true;
    return found;
}

function distance(a, b) {
    var row = [], i, j;
    for (j = 0; j <= b.length; j++)
        row.push(j);
    for (i = 1; i <= a.length; i++) {
        var corner = row[0]++;
        for (j = 1; j <= b.length; j++) {
            var best = Math.min(row[j] + 1, row[j - 1] + 1, corner + (a.charCodeAt(i - 1) !== b.charCodeAt(j - 1)));
            corner = row[j];
            row[j] = best;
        }
    }
    return row[b.length];
}

var total = 0, counts = {};
for (var round = 0; round < size; round++) {
    total += grow(10).count() + primes(4000);
    var words = [];
    for (var i = 0; i < 400; i++)
        words.push("w" + (i * round % 211));
    words.join(" ").split(" ").forEach(function (word) { counts[word] = (counts[word] || 0) + 1; });
    total += distance(words.slice(0, 12).join(""), words.slice(5, 17).join(""));
}
total + Object.keys(counts).length;
