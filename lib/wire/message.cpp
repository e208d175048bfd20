#include "debugger_stop/wire/codec.hpp"

namespace debugger_stop::wire {
namespace {

/// Builds a value as nlohmann-json does, but keeps its recursive parser from overflowing the stack.
class ShallowBuilder : public nlohmann::detail::json_sax_dom_parser<Json> {
public:
    using json_sax_dom_parser::json_sax_dom_parser;

    bool start_array(std::size_t size) {
        if (++depth_ > max_depth) throw Error("nested too deeply");
        return json_sax_dom_parser::start_array(size);
    }
    bool end_array() {
        --depth_;
        return json_sax_dom_parser::end_array();
    }
    static bool start_object(std::size_t /*size*/) { throw Error("no message holds a map"); }

private:
    static constexpr int max_depth = 16;
    int depth_ = 0;
};

}  // namespace

std::string pack(const Json& value) {
    std::string bytes;
    Json::to_msgpack(value, bytes);
    return bytes;
}

Json unpack(std::string_view bytes) {
    Json value;
    ShallowBuilder builder(value);
    Json::sax_parse(bytes, &builder, Json::input_format_t::msgpack);
    return value;
}

Json Codec<RankSet>::write(const RankSet& ranks) {
    Json bounds = Json::array();
    for (const auto [first, last] : ranks.ranges()) {
        bounds.push_back(first);
        bounds.push_back(last);
    }
    return bounds;
}

RankSet Codec<RankSet>::read(const Json& value) {
    const auto bounds = wire::read<std::vector<Rank>>(value);
    std::vector<RankSet::Range> ranges;
    for (std::size_t i = 0; i < bounds.size(); i += 2) {
        const RankSet::Range range{bounds[i], bounds.at(i + 1)};
        if (range.first > range.last || range.last > RankSet::max_rank) throw Error("not a range of ranks");
        ranges.push_back(range);
    }
    return RankSet(std::move(ranges));
}

}  // namespace debugger_stop::wire
