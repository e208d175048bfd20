#include "debugger_stop/wire/codec.hpp"

namespace debugger_stop::wire {
namespace {

/// Builds a value from the events of nlohmann-json's parser, and keeps that from overflowing the stack.
class ShallowBuilder {
public:
    explicit ShallowBuilder(Json& root) : root_(root) {}

    bool null() { return add(nullptr); }
    bool boolean(bool value) { return add(value); }
    bool number_integer(Json::number_integer_t value) { return add(value); }
    bool number_unsigned(Json::number_unsigned_t value) { return add(value); }
    bool number_float(Json::number_float_t value, const std::string& /*text*/) { return add(value); }
    bool string(std::string& value) { return add(std::move(value)); }
    bool binary(Json::binary_t& value) { return add(std::move(value)); }

    bool start_array(std::size_t /*size*/) {
        if (open_arrays_.size() == max_depth) throw Error("nested too deeply");
        add(Json::value_t::array);
        open_arrays_.push_back(open_arrays_.empty() ? &root_ : &open_arrays_.back()->back());
        return true;
    }

    bool end_array() {
        open_arrays_.pop_back();
        return true;
    }

    static bool start_object(std::size_t /*size*/) { throw Error("no message holds a map"); }
    static bool key(std::string& /*name*/) { return false; }
    static bool end_object() { return false; }

    static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                            const Json::exception& error) {
        throw Error("{}", error.what());
    }

private:
    template <typename Value>
    bool add(Value&& value) {
        if (open_arrays_.empty()) {
            root_ = Json(std::forward<Value>(value));
        } else {
            open_arrays_.back()->emplace_back(std::forward<Value>(value));
        }
        return true;
    }

    static constexpr std::size_t max_depth = 16;
    Json& root_;
    std::vector<Json*> open_arrays_;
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
