#include "containers.hpp"

#include <algorithm>
#include <memory>
#include <ranges>

#include "arrays.hpp"

namespace debugger_stop {
namespace {

/// At any depth, and of that kind. It takes the last, because a tuple has its first element last.
std::optional<Object> nested_member(const Object& record, std::string_view name, Type::Kind kind,
                                    int depth = 0) {
    constexpr int deepest = 8;
    for (const RecordPart& part : parts_of(record.type) | std::views::reverse) {
        Object member = part_of(record, part);
        if (part.name == name && member.type.kind() == kind) return member;
        if (member.type.kind() != Type::Kind::record || is_declaration(member.type.entry()) ||
            depth == deepest)
            continue;
        if (auto found = nested_member(member, name, kind, depth + 1)) return found;
    }
    return std::nullopt;
}

std::optional<Pointer> nested_pointer(const Object& record, std::string_view name) {
    return nested_member(record, name, Type::Kind::pointer).transform([](const Object& member) {
        return std::get<Pointer>(plain(member));
    });
}

std::optional<Value> vector_in(const Object& record, std::string_view first_name, std::string_view end_name) {
    const auto first = nested_pointer(record, first_name);
    const auto end = nested_pointer(record, end_name);
    if (!first || !end) return std::nullopt;
    const std::int64_t size = std::max<std::int64_t>(size_of(first->target), 1);
    if (end->address < first->address || (end->address - first->address) % size != 0)
        throw Unavailable("a vector that is damaged, or not constructed yet");
    return array_at(*first, (end->address - first->address) / size);
}

}  // namespace

/// clang only declares std::string, because libstdc++ has its code. Its namespace then tells which layout it
/// has.
bool is_standard_string(const Type& record) {
    Dwarf_Die type = record.entry();
    if (!record.name().starts_with("basic_string<char,")) return false;
    if (!is_declaration(type))
        return std::ranges::contains(entries_in(type), std::string_view("_M_string_length"),
                                     [](Dwarf_Die member) { return text_of(member); });
    Dwarf_Die* scopes = nullptr;
    const int count = dwarf_getscopes_die(&type, &scopes);
    const std::unique_ptr<Dwarf_Die, decltype(&std::free)> owner(scopes, std::free);
    return count > 1 && text_of(scopes[1]) == "__cxx11";
}

String string_at(MemoryCopy& memory, const Storage& storage, std::size_t length) {
    return {length > 0 ? storage.read(memory, std::min(length, String::longest)) : "", length};
}

std::optional<Value> contents_of(const Object& record) {
    const std::string_view name = record.type.name();
    if (is_standard_string(record.type)) {
        MemoryCopy& memory = record.memory();
        return string_at(memory, Storage(record.storage.read_word(memory)),
                         (record.storage + sizeof(Address)).read_word(memory));
    }
    if (is_declaration(record.type.entry())) return std::nullopt;
    if (name.starts_with("vector<") && !name.starts_with("vector<bool,"))
        return vector_in(record, "_M_start", "_M_finish").or_else([&] {
            return vector_in(record, "__begin_", "__end_");
        });

    std::optional<Object> inner;
    if (name.starts_with("array<")) inner = nested_member(record, "_M_elems", Type::Kind::array);
    if (name.starts_with("complex<")) inner = nested_member(record, "_M_value", Type::Kind::complex);
    if (name.starts_with("unique_ptr<")) inner = nested_member(record, "_M_head_impl", Type::Kind::pointer);
    if (name.starts_with("__normal_iterator<"))
        inner = nested_member(record, "_M_current", Type::Kind::pointer);
    if (name.starts_with("shared_ptr<")) inner = nested_member(record, "_M_ptr", Type::Kind::pointer);
    return inner.transform(plain);
}

}  // namespace debugger_stop
