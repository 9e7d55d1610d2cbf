// Makes the interpreter call many small functions: calls, strings, properties, arrays and errors.
function fibonacci(n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

var counts = {}, total = 0;
for (var i = 0; i < size; i++) {
    var key = "key" + (i * 7919) % 1000;
    counts[key] = (counts[key] || 0) + fibonacci(i % 6);
    total += [i, key, i / 2].join("-").toUpperCase().length;
    if (i % 500 === 0)
        try {
            JSON.parse("{");
        } catch (error) {
            total++;
        }
}
total + Object.keys(counts).length;
