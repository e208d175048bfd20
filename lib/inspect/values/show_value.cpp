#include "debugger_stop/inspect/values/show_value.hpp"

#include <cmath>

#include "arithmetic.hpp"
#include "arrays.hpp"
#include "debugger_stop/base/overloaded.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// More of an array is not read while its thread is paused.
constexpr std::int64_t most_bytes_in_a_pause = 1 << 20;

std::string escaped(std::string_view text, char quote) {
    std::string result;
    for (const char c : text) {
        if (c == quote || c == '\\') result += '\\';
        result += c == '\n' ? "\\n" : c == '\t' ? "\\t" : std::string(1, c);
    }
    return quote + printable(result) + quote;
}

class Writer {
public:
    explicit Writer(Length length)
        : most_bytes_(length == Length::full ? 2000 : 80),
          most_elements_(length == Length::full ? 32 : 6),
          deepest_(length == Length::full ? 8 : 2) {}

    ValueText write(const Value& value) {
        const Value simple = plain(value);
        add(simple);
        const auto* number = std::get_if<Number>(&simple);
        const bool is_number = number != nullptr && !std::holds_alternative<bool>(*number);
        return {std::move(text_), is_number  ? ValueText::Kind::number
                                  : has_nan_ ? ValueText::Kind::has_nan
                                             : ValueText::Kind::other};
    }

private:
    void add(const Value& simple) {
        std::visit(Overloaded{
                       [&](const Number& number) { add_number(number); },
                       [&](const String& string) { add_string(string); },
                       [&](const Pointer& pointer) { add_pointer(pointer); },
                       [&](const Array& array) { add_array(array); },
                       [&](const Object& object) { add_object(object); },
                       [&](const PythonValue& python) {
                           text_ += printable(shortened(python.objects->describe(python.address), room()));
                       },
                   },
                   simple);
    }

    std::size_t room() const {
        return std::max<std::size_t>(most_bytes_ - std::min(most_bytes_, text_.size()), 20);
    }

    void add_number(Number number) {
        has_nan_ |= is_nan(number);
        text_ += to_string(number);
    }

    void add_string(const String& string) {
        const std::string_view shown =
            std::string_view(string.start)
                .substr(0, depth_ > 0 ? std::min<std::size_t>(room(), 200) : room());
        text_ += escaped(shown, '"');
        if (string.is_cut() || shown.size() < string.start.size()) text_ += "...";
    }

    void add_pointer(const Pointer& pointer) {
        // A pointer may point just past the end of its array.
        const ProcessImage& image = pointer.target.frame().space->image();
        const bool is_readable = !image.read(pointer.address, 1).empty();
        if (is_readable && pointer.target.kind() == Type::Kind::character)
            return add_string(string_in(pointer).value());
        const bool is_bad =
            pointer.address != 0 && !is_readable && image.read(pointer.address - 1, 1).empty();
        text_ += fmt::format("{:#x}{}", pointer.address, is_bad ? " <bad pointer>" : "");
    }

    /// Writes "{a, b}", as far as there is room. `add_item` takes each index.
    template <typename AddItem>
    void add_list(std::int64_t count, std::int64_t most, AddItem add_item) {
        text_ += '{';
        ++depth_;
        for (std::int64_t i = 0; i < count; ++i) {
            if (i > 0) text_ += ", ";
            if (i == most || depth_ > deepest_ || text_.size() > most_bytes_) {
                text_ += "...";
                break;
            }
            add_item(i);
        }
        --depth_;
        text_ += '}';
    }

    template <typename Get>
    void add_part(Get get) {
        const std::size_t size = text_.size();
        const int depth = depth_;
        try {
            add(plain(get()));
        } catch (const Error& error) {
            text_.replace(size, std::string::npos, fmt::format("<{}>", error.what()));
            depth_ = depth;
        }
    }

    /// A value that cannot be read at all must not look like one whose parts are missing.
    static void require_readable(MemoryCopy& memory, const Storage& storage) {
        if (storage.address()) storage.read(memory, 1);
    }

    void add_array(const Array& array) {
        if (const auto string = string_in(array)) return add_string(*string);
        const std::int64_t count = array.count();
        if (count == 0) return void(text_ += "{}");
        require_readable(*array.element.frame().memory, array.first);
        if (const auto numbers = count > most_elements_ ? NumberArray::of(array) : std::nullopt) {
            const ValueText summary =
                numbers->bytes() <= most_bytes_in_a_pause
                    ? numbers->summary()
                    : ValueText{counted(count, "element") + ", read only if printed alone"};
            has_nan_ |= summary.kind == ValueText::Kind::has_nan;
            return void(text_ += depth_ > 0 ? "{" + summary.text + "}" : summary.text);
        }
        if (count > most_elements_) text_ += counted(count, "element") + ": ";

        // In the order of memory, in which Fortran's last subscript changes most slowly.
        Array inner = array;
        const auto outer = array.is_fortran ? inner.dimensions.end() - 1 : inner.dimensions.begin();
        const Dimension dimension = *outer;
        inner.dimensions.erase(outer);
        add_list(*dimension.count, count > most_elements_ ? 4 : count, [&](std::int64_t index) {
            inner.first = array.first + index * dimension.stride;
            add_part([&] {
                return inner.dimensions.empty() ? Value(Object{inner.element, inner.first}) : Value(inner);
            });
        });
    }

    void add_object(const Object& object) {
        if (const auto parts = complex_in(object)) {
            const bool is_negative = std::signbit(as_real(parts->second)) && !is_nan(parts->second);
            add_number(parts->first);
            text_ += is_negative ? " - " : " + ";
            add_number(is_negative ? calculate(Operator::negate, parts->second) : parts->second);
            text_ += 'i';
        } else if (object.type.kind() == Type::Kind::character) {
            text_ += fmt::format("{} {}", to_string(number_in(object).value()),
                                 escaped(string_in(object).value().start, '\''));
        } else if (object.type.kind() == Type::Kind::enumeration) {
            add_enumerator(object);
        } else {
            add_record(object);
        }
    }

    void add_enumerator(const Object& object) {
        const Number number = number_in(object).value();
        for (const Dwarf_Die& entry : entries_in(object.type.entry())) {
            if (tag_of(entry) == DW_TAG_enumerator &&
                number_in(Object{object.type, object.type.frame().locate(entry)}) == number)
                return void(text_ += printable(shortened(text_of(entry), 200)));
        }
        add_number(number);
    }

    void add_record(const Object& record) {
        require_readable(record.memory(), record.storage);
        std::vector<RecordPart> parts = parts_of(record.type.completed());
        std::erase_if(parts, [](const RecordPart& part) { return part.name.starts_with("_vptr"); });
        add_list(std::ssize(parts), std::ssize(parts), [&](std::int64_t index) {
            const RecordPart& part = parts[index];
            const std::string name = printable(shortened(part.name, 100));
            if (!name.empty()) text_ += (part.is_base ? "<" + name + ">" : name) + " = ";
            add_part([&] { return part_of(record, part); });
        });
    }

    std::size_t most_bytes_;
    std::int64_t most_elements_;
    int deepest_;
    std::string text_;
    int depth_ = 0;
    bool has_nan_ = false;
};

}  // namespace

ValueText show(const Value& value, Length length) {
    ValueText shown = Writer(length).write(value);
    // Python has its own spelling of True and of 1.0.
    if (const auto* python = std::get_if<PythonValue>(&value);
        python != nullptr &&
        is_one_of(python->objects->name_of_type(python->objects->type_of(python->address)), "bool float"))
        shown.text = python->objects->describe(python->address);
    return shown;
}

ValueText show_or_explain(const std::function<Value()>& value, Length length) try {
    return show(value(), length);
} catch (const Error& error) {
    return {error.what(), ValueText::Kind::unavailable};
}

std::optional<NumberArray> long_array_in(const Value& value) {
    const auto* array = std::get_if<Array>(&value);
    const auto numbers = array != nullptr ? NumberArray::of(*array) : std::nullopt;
    return numbers && numbers->bytes() > most_bytes_in_a_pause ? numbers : std::nullopt;
}

}  // namespace debugger_stop
