// A struct is saved as an object, with the names that WIRE_FIELDS lists. A list with an entry for each rank
// is saved by columns instead, so that its size follows the ranks' variety, and not their number.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop::saved {

template <typename T>
concept Record = requires { T::field_names(); };

template <typename T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <typename T, template <typename...> typename Template>
inline constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

/// The lists of these are kept by columns.
template <typename T>
concept PerRank =
    std::same_as<T, ProcessInfo> || std::same_as<T, RankActivity> || std::same_as<T, RankProfile>;

// In the order of the enumerators.
constexpr std::string_view words_for(ProcessState /*tag*/) { return "running stopped traced crashed exited"; }
constexpr std::string_view words_for(Queue /*tag*/) { return "send receive unexpected"; }
constexpr std::string_view words_for(Operation::Kind /*tag*/) {
    return "message probe part_of_collective collective";
}
constexpr std::string_view words_for(Operation::Awaited /*tag*/) { return "no perhaps yes"; }
constexpr std::string_view words_for(RankProfile::Motion /*tag*/) { return "unknown none computes advances"; }
constexpr std::string_view words_for(ValueText::Kind /*tag*/) { return "other number has_nan unavailable"; }

/// Calls `visit` with each field's name, and with a function that gives that field of a record.
template <Record T, typename Visit>
void for_each_field(Visit visit) {
    static const std::vector<std::string_view> names = split(T::field_names(), ", ");
    [&]<std::size_t... index>(std::index_sequence<index...>) {
        (visit(std::string(names[index].substr(0, names[index].find_last_not_of('_') + 1)),
               [](auto& record) -> auto& { return std::get<index>(record.fields()); }),
         ...);
    }(std::make_index_sequence<std::tuple_size_v<decltype(std::declval<T&>().fields())>>());
}

/// Calls `read` for each field that the object has. A field that it lacks keeps its default.
template <Record T, typename Read>
void for_each_saved_field(const Json& object, Read read) {
    std::size_t known = 0;
    for_each_field<T>([&](const std::string& name, auto field_of) {
        if (const auto found = object.find(name); found != object.end()) {
            ++known;
            read(*found, field_of);
        }
    });
    if (!object.is_object() || known != object.size())
        throw Error("where these fields belong, it has others: {}", T::field_names());
}

template <typename T>
Json write(const T& value);
template <typename T>
void read(const Json& json, T& value);

inline const Json::array_t& items(const Json& json) { return json.get_ref<const Json::array_t&>(); }

/// Numbers as pairs: a step, and how many numbers in a row are that far from the one before. The first is
/// from 0.
class Steps {
public:
    void add(std::uint64_t number) {
        const auto step = static_cast<std::int64_t>(number - std::exchange(last_, number));
        if (pairs_.empty() || pairs_[pairs_.size() - 2] != step) pairs_.insert(pairs_.end(), {step, 0});
        ++pairs_.back();
    }

    Json json() const { return pairs_; }

    /// Throws unless there are `count`.
    static std::vector<std::uint64_t> expand(const Json& json, std::size_t count);

private:
    std::vector<std::int64_t> pairs_;
    std::uint64_t last_ = 0;
};

/// The same part of each cell. It is a loop because a view for each field takes minutes to compile.
template <typename T>
auto parts(const std::vector<T*>& cells, auto part_of) {
    std::vector<decltype(&part_of(*cells.front()))> all(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) all[i] = &part_of(*cells[i]);
    return all;
}

/// One field of many records. Null if each cell is as `blank`.
template <typename T>
Json write_column(const std::vector<const T*>& cells, const T& blank) {
    Json json;
    const auto add = [&](const std::string& name, Json column) {
        if (!column.is_null()) json[name] = std::move(column);
    };
    if constexpr (Record<T>) {
        for_each_field<T>([&](const std::string& name, auto field_of) {
            add(name, write_column(parts(cells, field_of), field_of(blank)));
        });
    } else if constexpr (is_a<T, std::vector> || is_a<T, std::optional>) {
        using Item = T::value_type;
        Steps counts;
        std::vector<const Item*> all;
        for (const T* cell : cells) {
            if constexpr (is_a<T, std::vector>) {
                counts.add(cell->size());
                for (const Item& item : *cell) all.push_back(&item);
            } else {
                counts.add(cell->has_value());
                if (*cell) all.push_back(&**cell);
            }
        }
        if (!all.empty()) json = {{"counts", counts.json()}, {"items", write_column(all, Item())}};
    } else if constexpr (requires { sizeof(std::tuple_size<T>); }) {
        for (std::size_t i = 0; i < blank.size(); ++i)
            add(std::to_string(i),
                write_column(parts(cells, [i](const T& cell) -> auto& { return cell[i]; }), blank[i]));
    } else if (std::ranges::any_of(cells, [&](const T* cell) { return *cell != blank; })) {
        Steps numbers;
        if constexpr (std::integral<T>) {
            for (const T* cell : cells) numbers.add(*cell);
            json = numbers.json();
        } else {
            std::map<T, std::size_t> known;
            for (const T* cell : cells) {
                const auto [entry, is_new] = known.try_emplace(*cell, known.size());
                if (is_new) json["texts"].push_back(write(*cell));
                numbers.add(entry->second);
            }
            json["indices"] = numbers.json();
        }
    }
    return json;
}

/// A few bytes of a column can stand for any number of items, so this bounds what they take.
class Budget {
public:
    void spend(std::uint64_t count, std::size_t size) {
        if (count > left_ / size) throw Error("it would take over {} of memory", size_text(most));
        left_ -= count * size;
    }

private:
    static constexpr std::uint64_t most = std::uint64_t{4} << 30;
    std::uint64_t left_ = most;
};

template <typename T>
void read_column(const Json& json, const std::vector<T*>& cells, Budget& budget) {
    if (json.is_null()) return;
    if constexpr (Record<T>) {
        for_each_saved_field<T>(json, [&](const Json& column, auto field_of) {
            read_column(column, parts(cells, field_of), budget);
        });
    } else if constexpr (is_a<T, std::vector> || is_a<T, std::optional>) {
        using Item = T::value_type;
        const std::vector<std::uint64_t> counts = Steps::expand(json.at("counts"), cells.size());
        for (const std::uint64_t count : counts) budget.spend(count, sizeof(Item) + 2 * sizeof(Item*));
        std::vector<Item*> all;
        for (const auto [cell, count] : std::views::zip(cells, counts)) {
            if constexpr (is_a<T, std::vector>) {
                cell->resize(count);
                for (Item& item : *cell) all.push_back(&item);
            } else if (count > 0) {
                all.push_back(&cell->emplace());
            }
        }
        read_column(json.at("items"), all, budget);
    } else if constexpr (requires { sizeof(std::tuple_size<T>); }) {
        for (std::size_t i = 0; i < std::tuple_size_v<T>; ++i) {
            if (const auto column = json.find(std::to_string(i)); column != json.end())
                read_column(*column, parts(cells, [i](T& cell) -> auto& { return cell[i]; }), budget);
        }
    } else if constexpr (std::integral<T>) {
        const std::vector<std::uint64_t> numbers = Steps::expand(json, cells.size());
        for (const auto [cell, number] : std::views::zip(cells, numbers)) *cell = static_cast<T>(number);
    } else {
        std::vector<T> texts;
        read(json.at("texts"), texts);
        const std::vector<std::uint64_t> indices = Steps::expand(json.at("indices"), cells.size());
        if constexpr (std::same_as<T, std::string>) {
            for (const std::uint64_t index : indices) budget.spend(texts.at(index).size(), 1);
        }
        for (const auto [cell, index] : std::views::zip(cells, indices)) *cell = texts.at(index);
    }
}

template <typename T>
Json write(const T& value) {
    if constexpr (std::same_as<T, RankSet>) {
        return value.to_string();
    } else if constexpr (std::same_as<T, Missing>) {
        return write(value.gaps());
    } else if constexpr (std::is_enum_v<T>) {
        return split(words_for(value), " ").at(std::to_underlying(value));
    } else if constexpr (Record<T>) {
        Json object;
        for_each_field<T>(
            [&](const std::string& name, auto field_of) { object[name] = write(field_of(value)); });
        return object;
    } else if constexpr (is_a<T, std::optional>) {
        return value ? write(*value) : Json();
    } else if constexpr (is_a<T, std::vector>) {
        if constexpr (PerRank<typename T::value_type>) {
            return write_column<T>({&value}, {});
        } else {
            Json list = Json::array();
            for (const auto& item : value) list.push_back(write(item));
            return list;
        }
    } else {
        return value;
    }
}

template <typename T>
void read(const Json& json, T& value) {
    if constexpr (std::same_as<T, RankSet>) {
        const auto& list = json.get_ref<const std::string&>();
        value = list.empty() ? RankSet() : RankSet::parse(list);
    } else if constexpr (std::same_as<T, Missing>) {
        std::vector<Gap> gaps;
        read(json, gaps);
        for (const Gap& gap : gaps) value.add(gap.ranks, gap.reason);
    } else if constexpr (std::is_enum_v<T>) {
        const std::vector<std::string_view> words = split(words_for(value), " ");
        const auto found = std::ranges::find(words, json.get_ref<const std::string&>());
        if (found == words.end()) throw Error("a word is none of: {}", words_for(value));
        value = static_cast<T>(found - words.begin());
    } else if constexpr (Record<T>) {
        for_each_saved_field<T>(json,
                                [&](const Json& field, auto field_of) { read(field, field_of(value)); });
    } else if constexpr (is_a<T, std::optional>) {
        if (!json.is_null()) read(json, value.emplace());
    } else if constexpr (is_a<T, std::vector>) {
        if constexpr (PerRank<typename T::value_type>) {
            Budget budget;
            read_column<T>(json, {&value}, budget);
        } else {
            value.clear();
            for (const Json& item : items(json)) read(item, value.emplace_back());
        }
    } else if constexpr (Integer<T>) {
        const bool fits = json.is_number_unsigned()
                              ? std::in_range<T>(json.get<std::uint64_t>())
                              : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
        if (!fits) throw Error("a number is out of range");
        value = json.get<T>();
    } else {
        value = json.get_ref<const T&>();
    }
}

}  // namespace debugger_stop::saved
