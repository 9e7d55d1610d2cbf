// What Duktape is trained on: an inventory that is filled, sorted, searched and printed.
function Item(id) {
    this.id = id;
    this.name = "item-" + (id * 31 % 977).toString(36);
    this.price = (id * 7919 % 1000) / 10;
}
Item.prototype.cost = function (count) { return this.price * count; };

function gcd(a, b) { return b ? gcd(b, a % b) : a; }

var total = 0;
for (var round = 0; round < size; round++) {
    var items = [], byName = {};
    for (var i = 0; i < 300; i++) {
        var item = new Item(round * 300 + i);
        items.push(item);
        byName[item.name] = item;
    }
    items.sort(function (a, b) { return a.price - b.price; });
    for (var k = 0; k < 4000; k++) {
        var one = items[k % items.length];
        total += (one.cost(k & 7) > 100 ? 1 : 2) + gcd(k, 360) + (k >> 2 ^ round) % 3;
    }
    var text = items.map(function (one) { return one.name + ":" + one.id; }).join(",");
    total += text.split(",").filter(function (word) { return byName[word.substring(0, word.indexOf(":"))]; }).length;
    for (var c = 0; c < text.length; c++)
        total += text.charCodeAt(c) & 1;
    total += JSON.parse(JSON.stringify(items.slice(0, 20))).length;
}
total;
