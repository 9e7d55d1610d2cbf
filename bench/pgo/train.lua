-- What Lua is trained on: an inventory that is filled, sorted, searched and printed.
local Item = {}
Item.__index = Item
function Item.new(id)
    return setmetatable({id = id, name = "item-" .. id * 31 % 977, price = id * 7919 % 1000 / 10}, Item)
end
function Item:cost(count) return self.price * count end

local function gcd(a, b) return b == 0 and a or gcd(b, a % b) end

local total = 0
for round = 1, tonumber(arg[1]) do
    local items, by_name, words = {}, {}, {}
    for i = 1, 300 do
        items[i] = Item.new(round * 300 + i)
        by_name[items[i].name] = items[i]
    end
    table.sort(items, function(a, b) return a.price < b.price end)
    for k = 1, 4000 do
        total = total + (items[k % #items + 1]:cost(k % 8) > 100 and 1 or 2) + gcd(k, 360) + math.floor(k / 4) - 1
    end
    for _, item in ipairs(items) do words[#words + 1] = item.name .. ":" end
    local text = table.concat(words, ",")
    for name in text:gmatch("([^:,]+):") do total = total + (by_name[name] and 1 or 0) end
    for i = 1, #text do total = total + text:byte(i) % 2 end
end
print(total)
