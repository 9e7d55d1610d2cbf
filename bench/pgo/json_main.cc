// Parses a JSON file, walks, copies and compares it, and writes it as text and as CBOR, as often as is asked.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

using nlohmann::json;

static size_t weigh(const json &value)
{
    if (value.is_string())
        return value.get_ref<const std::string &>().size();
    size_t weight = 1;
    if (value.is_structured())
        for (const json &member : value)
            weight += weigh(member);
    return weight;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    std::stringstream file;
    file << std::ifstream(argv[1]).rdbuf();
    std::string text = file.str();
    size_t total = 0;
    for (int round = atoi(argv[2]); round > 0; round--) {
        json document = json::parse(text);
        total += weigh(document) + document.dump(round % 2 ? -1 : 2).size();
        total += json::from_cbor(json::to_cbor(document)) == document;
    }
    std::cout << total << '\n';
}
