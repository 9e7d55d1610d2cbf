-- What Lua is measured on: trees, a sieve, edit distances and word counts.
local function grow(depth) return depth > 0 and {left = grow(depth - 1), right = grow(depth - 1)} or {} end
local function count(node) return node.left and 1 + count(node.left) + count(node.right) or 1 end

local function primes(limit)
    local crossed, found = {}, 0
    for i = 1, limit do crossed[i] = false end
    for i = 2, limit do
        if not crossed[i] then
            found = found + 1
            for j = i * 2, limit, i do crossed[j] = true end
        end
    end
    return found
end

local function distance(a, b)
    local row = {}
    for j = 1, #b + 1 do row[j] = j - 1 end
    for i = 1, #a do
        local corner = row[1]
        row[1] = i
        for j = 1, #b do
            local change = a:byte(i) == b:byte(j) and 0 or 1
            corner, row[j + 1] = row[j + 1], math.min(row[j + 1] + 1, row[j] + 1, corner + change)
        end
    end
    return row[#b + 1]
end

local total, counts = 0, {}
for round = 1, tonumber(arg[1]) do
    total = total + count(grow(10)) + primes(4000)
    local words = {}
    for i = 1, 400 do words[i] = "w" .. i * round % 211 end
    for word in table.concat(words, " "):gmatch("%S+") do counts[word] = (counts[word] or 0) + 1 end
    total = total + distance(table.concat(words, "", 1, 12), table.concat(words, "", 6, 17))
end
print(total)
