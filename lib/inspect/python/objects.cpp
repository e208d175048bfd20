#include "debugger_stop/inspect/python/objects.hpp"

#include <bit>
#include <cstring>
#include <set>
#include <utility>

#include <fmt/ranges.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/python/line_table.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

// Fields that all releases have in the same place
constexpr Address size_field = 16;
constexpr Address int_digits = 24;
constexpr Address list_items = 24;
constexpr Address float_value = 16;
constexpr Address bytes_contents = 32;
constexpr Address text_state = 32;
constexpr Address dict_keys = 32;
constexpr Address dict_values = 40;
constexpr Address type_name = 24;
constexpr Address type_instance_size = 32;
constexpr Address type_flags = 168;
constexpr Address type_base = 256;
constexpr Address type_dict = 264;
constexpr Address type_dict_offset = 288;

// The flags of a type
constexpr Address has_inline_values = 1 << 2;
constexpr Address has_managed_dict = 1 << 4;
constexpr Address is_int = 1 << 24;
constexpr Address is_list = 1 << 25;
constexpr Address is_tuple = 1 << 26;
constexpr Address is_bytes = 1 << 27;
constexpr Address is_text = 1 << 28;
constexpr Address is_dict = 1 << 29;
constexpr Address is_exception = 1 << 30;

constexpr std::size_t largest_object = 16 << 20;

void require(bool condition) {
    if (!condition) throw Error("its objects were changing, or are damaged");
}

void append_utf8(std::string& text, std::uint32_t character) {
    const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | character >> (6 * more));
    for (int left = more; left-- > 0;) text += static_cast<char>(0x80 | (character >> (6 * left) & 63));
}

}  // namespace

std::string_view PythonObjects::bytes_at(Address address, std::size_t size) {
    if (size == 0) return {};
    const auto bytes = size <= largest_object ? memory_.bytes_at(address, size) : std::nullopt;
    require(bytes.has_value());
    return *bytes;
}

Address PythonObjects::word(Address address, std::size_t size) {
    const auto found = memory_.word_at(address, size);
    require(found.has_value());
    return *found;
}

const PythonObjects::Type& PythonObjects::type_at(Address type) {
    if (const auto known = types_.find(type); known != types_.end()) return known->second;
    const std::string name = image_->read(field(type, type_name), 200);
    return types_[type] = {name.substr(0, name.find('\0')), field(type, type_flags)};
}

std::generator<Address> PythonObjects::types_of(Address object) {
    constexpr std::size_t most = 100;
    std::set<Address> seen;  // In damaged memory the bases may form a cycle.
    for (Address type = type_of(object); type != 0 && seen.size() < most && seen.insert(type).second;
         type = field(type, type_base))
        co_yield type;
}

bool PythonObjects::is_a(Address object, std::string_view name) {
    for (const Address type : types_of(object)) {
        if (name_of_type(type) == name) return true;
    }
    return false;
}

std::string PythonObjects::text(Address object, std::size_t limit) {
    require(has_flag(object, is_text));
    const unsigned bits_before_kind = layout_->minor >= 14 && layout_->is_free_threaded() ? 8 : 2;
    const Address state = word(place_of(object, text_state), 4) >> bits_before_kind;
    const std::size_t width = state & 7;
    const bool is_compact = (state & 8) != 0;
    const bool is_ascii = (state & 16) != 0;
    require(width == 1 || width == 2 || width == 4);

    const Address start = !is_compact
                              ? field(object, layout_->unicode_size)
                              : place_of(object, is_ascii ? layout_->ascii_size : layout_->unicode_size);
    const std::size_t length = field(object, size_field);
    const std::string_view bytes = bytes_at(start, std::min(length, limit) * width);
    std::string result(is_ascii ? bytes : "");
    for (std::size_t at = 0; !is_ascii && at < bytes.size(); at += width) {
        std::uint32_t character = 0;
        std::memcpy(&character, &bytes[at], width);
        append_utf8(result, character);
    }
    return length > limit ? result + "..." : result;
}

std::optional<std::int64_t> PythonObjects::integer(Address object) {
    if (object == 0 || !has_flag(object, is_int)) return std::nullopt;
    const Address tag = field(object, size_field);
    const bool is_negative = layout_->minor >= 12 ? (tag & 3) == 2 : static_cast<std::int64_t>(tag) < 0;
    const Address digits = layout_->minor >= 12 ? tag >> 3 : is_negative ? -tag : tag;
    if (digits > 2) return std::nullopt;
    std::int64_t value = 0;
    for (Address digit = digits; digit-- > 0;)
        value = value << 30 | (int_at(place_of(object, int_digits) + 4 * digit) & 0x3fffffff);
    return is_negative ? -value : value;
}

Address PythonObjects::member(Address object, std::size_t index) {
    const Address first =
        has_flag(object, is_list) ? field(object, list_items) : place_of(object, layout_->tuple_items);
    return word(first + index * sizeof(Address));
}

std::vector<Address> PythonObjects::members(Address object, std::size_t limit) {
    require(has_flag(object, is_tuple | is_list));
    std::vector<Address> found;
    while (found.size() < std::min<Address>(field(object, size_field), limit))
        found.push_back(member(object, found.size()));
    return found;
}

/// The entries follow a hash table of indices. Where instances share their keys, `values` has their values.
std::vector<PythonObjects::Item> PythonObjects::items_of_keys(Address keys, Address values) {
    const bool is_compact = layout_->minor >= 11;
    const Address slots = is_compact ? 0 : word(keys + 8);
    const Address index_size = slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4;
    const Address entries =
        is_compact ? keys + 32 + (Address{1} << (word(keys + 9, 1) & 63)) : keys + 40 + slots * index_size;
    const Address count = word(keys + (is_compact ? 24 : 32));
    const Address hash_size = is_compact && word(keys + 10, 1) != 0 ? 0 : sizeof(Address);
    const Address entry_size = hash_size + 2 * sizeof(Address);
    require(count < largest_object / entry_size);

    const Address first_value = values + (layout_->minor >= 13 ? 8 : 0);
    // An instance has no room for the keys that others have added since it was made.
    const Address room = values != 0 && layout_->minor >= 13 ? word(values, 1) : count;
    std::vector<Item> found;
    for (Address entry = 0; entry < std::min(count, room); ++entry) {
        const Address key = entries + entry * entry_size + hash_size;
        const Address value =
            word(values != 0 ? first_value + entry * sizeof(Address) : key + sizeof(Address));
        if (value != 0) found.emplace_back(word(key), value);
    }
    return found;
}

std::vector<PythonObjects::Item> PythonObjects::items(Address dict) {
    require(has_flag(dict, is_dict));
    return items_of_keys(field(dict, dict_keys), field(dict, dict_values));
}

/// The keys lie far apart, so each is read alone.
Address PythonObjects::value_for(const std::vector<Item>& items, std::string_view key) const {
    const Address start = place_of(0, layout_->ascii_size);
    const Address length = key.size();
    for (const auto& [candidate, value] : items) {
        const std::string bytes = image_->read(candidate, start + length);
        if (bytes.size() == start + length && bytes.ends_with(key) &&
            std::memcmp(&bytes[place_of(0, size_field)], &length, sizeof length) == 0)
            return value;
    }
    return 0;
}

std::vector<PythonObjects::Item> PythonObjects::attributes(Address object) {
    const Address type = type_of(object);
    if (layout_->minor < 11 || !has_flag(object, has_managed_dict)) {
        const auto offset = static_cast<std::int64_t>(field(type, type_dict_offset));
        const Address dict = offset > 0 ? word(object + offset) : 0;
        return dict != 0 ? items(dict) : std::vector<Item>();
    }

    // An instance gets a dict only when one is needed. Until then it has only the values.
    const Address dict = word(object - (layout_->is_free_threaded() ? 8 : 24));
    if (dict != 0 && dict % 2 == 0) return items(dict);
    Address values = 0;
    if (layout_->minor == 11) values = word(object - 32);
    if (layout_->minor == 12 && dict != 0) values = dict + 1;
    if (layout_->minor >= 13 && has_flag(object, has_inline_values))
        values = object + field(type, type_instance_size);
    return values != 0 ? items_of_keys(field(type, layout_->type_cached_keys), values) : std::vector<Item>();
}

Address PythonObjects::class_attribute(Address object, std::string_view name) {
    for (const Address type : types_of(object)) {
        const Address dict = field(type, type_dict);
        if (const Address found = dict != 0 ? item(dict, name) : 0; found != 0) return found;
    }
    return 0;
}

std::string PythonObjects::describe(Address object, int depth) {
    constexpr std::size_t most_members = 8;
    const std::string& type = name_of_type(type_of(object));
    if (type == "NoneType") return "None";
    if (type == "bool") return integer(object) != 0 ? "True" : "False";
    if (const auto number = integer(object)) return std::to_string(*number);
    if (has_flag(object, is_text)) return fmt::format("'{}'", text(object, 200));
    if (type == "float") {
        const std::string digits = fmt::to_string(std::bit_cast<double>(field(object, float_value)));
        return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
    }
    if (depth == 3 || !has_flag(object, is_tuple | is_list | is_exception)) return fmt::format("<{}>", type);

    std::vector<std::string> parts;
    for (const Address member :
         members(has_flag(object, is_exception) ? arguments(object) : object, most_members + 1))
        parts.push_back(parts.size() < most_members ? describe(member, depth + 1) : "...");
    if (has_flag(object, is_exception)) return fmt::format("{}({})", type, fmt::join(parts, ", "));
    if (has_flag(object, is_list)) return fmt::format("[{}]", fmt::join(parts, ", "));
    return fmt::format("({}{})", fmt::join(parts, ", "), parts.size() == 1 ? "," : "");
}

Frame PythonObjects::frame_at(Address code, std::int64_t offset) {
    auto known = codes_.find(code);
    if (known == codes_.end()) {
        require(name_of_type(type_of(code)) == "code");
        Frame frame{text(field(code, layout_->code_name)), text(field(code, layout_->code_file)),
                    int_at(place_of(code, layout_->code_first_line)), std::string(python_module)};
        const Address table = field(code, layout_->code_lines);
        require(has_flag(table, is_bytes));
        const std::size_t size = field(table, size_field);
        std::string lines(bytes_at(place_of(table, bytes_contents), size));
        known = codes_.emplace(code, Code{std::move(frame), std::move(lines)}).first;
    }
    // From 3.11 the instructions are in the object itself, whose size counts them.
    require(layout_->minor < 11 || (offset >= -2 && std::cmp_less(offset / 2, field(code, size_field))));
    Frame frame = known->second.frame;
    frame.line = python_line_at(layout_->minor, known->second.lines, frame.line, offset);
    return frame;
}

}  // namespace debugger_stop
