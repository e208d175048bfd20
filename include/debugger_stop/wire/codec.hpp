// The definitions behind message.hpp, for the one file of each protocol that instantiates them.
// Messages travel as MessagePack: a struct is an array of its fields, a variant is [index, value].
#pragma once

#include <optional>
#include <variant>

#include <nlohmann/json.hpp>

#include "debugger_stop/base/duration.hpp"
#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/wire/message.hpp"

namespace debugger_stop {
namespace wire {

using Json = nlohmann::json;

std::string pack(const Json& value);
Json unpack(std::string_view bytes);

template <typename T>
concept Record = requires(T record) { record.fields(); };

/// nlohmann-json converts loosely (1.5 and true are integers), so each kind of value is spelled out here.
template <typename T>
struct Codec;

template <typename T>
Json write(const T& value) {
    return Codec<T>::write(value);
}

template <typename T>
T read(const Json& value) {
    return Codec<T>::read(value);
}

inline const Json::array_t& items(const Json& value) { return value.get_ref<const Json::array_t&>(); }

template <typename T>
    requires std::same_as<T, bool> || std::same_as<T, std::string>
struct Codec<T> {
    static Json write(const T& value) { return value; }
    static T read(const Json& value) { return value.get_ref<const T&>(); }
};

template <std::integral T>
    requires(!std::same_as<T, bool>)
struct Codec<T> {
    static Json write(T value) { return value; }
    static T read(const Json& value) {
        const bool fits = value.is_number_unsigned()
                              ? std::in_range<T>(value.get<std::uint64_t>())
                              : value.is_number_integer() && std::in_range<T>(value.get<std::int64_t>());
        if (!fits) throw Error("a number is out of range");
        return value.get<T>();
    }
};

template <typename T>
    requires std::is_enum_v<T>
struct Codec<T> {
    using Number = std::underlying_type_t<T>;
    static Json write(T value) { return static_cast<Number>(value); }
    static T read(const Json& value) { return static_cast<T>(wire::read<Number>(value)); }
};

template <Record T>
struct Codec<T> {
    static Json write(const T& record) {
        Json result = Json::array();
        std::apply([&](const auto&... field) { (result.push_back(wire::write(field)), ...); },
                   record.fields());
        return result;
    }
    static T read(const Json& value) {
        T record;
        auto read_fields = [&, next = std::size_t{0}]<typename... Field>(Field&... field) mutable {
            ((field = wire::read<Field>(items(value).at(next++))), ...);
        };
        std::apply(read_fields, record.fields());
        return record;
    }
};

template <typename T>
struct Codec<std::vector<T>> {
    static Json write(const std::vector<T>& values) {
        Json result = Json::array();
        for (const T& value : values) result.push_back(wire::write(value));
        return result;
    }
    static std::vector<T> read(const Json& value) {
        std::vector<T> result;
        result.reserve(items(value).size());
        for (const Json& item : items(value)) result.push_back(wire::read<T>(item));
        return result;
    }
};

template <typename T, std::size_t size>
struct Codec<std::array<T, size>> {
    static Json write(const std::array<T, size>& values) {
        return wire::write(std::vector(values.begin(), values.end()));
    }
    static std::array<T, size> read(const Json& value) {
        std::array<T, size> result{};
        for (std::size_t i = 0; i < size; ++i) result[i] = wire::read<T>(items(value).at(i));
        return result;
    }
};

template <typename T>
struct Codec<std::optional<T>> {
    static Json write(const std::optional<T>& value) { return value ? wire::write(*value) : Json(); }
    static std::optional<T> read(const Json& value) {
        return value.is_null() ? std::nullopt : std::optional(wire::read<T>(value));
    }
};

template <typename... T>
struct Codec<std::variant<T...>> {
    using Variant = std::variant<T...>;
    static Json write(const Variant& value) {
        return Json::array(
            {value.index(), std::visit([](const auto& held) { return wire::write(held); }, value)});
    }
    static Variant read(const Json& value) {
        static constexpr std::array readers{
            +[](const Json& held) { return Variant(wire::read<T>(held)); }...};
        return readers.at(wire::read<std::size_t>(items(value).at(0)))(items(value).at(1));
    }
};

template <>
struct Codec<Duration> {
    static Json write(Duration value) { return value.count(); }
    static Duration read(const Json& value) { return Duration(wire::read<Duration::rep>(value)); }
};

template <>
struct Codec<RankSet> {
    static Json write(const RankSet& ranks);
    static RankSet read(const Json& value);
};

}  // namespace wire

template <typename Message>
std::string encode(const Message& message) {
    return wire::pack(wire::write(message));
}

template <typename Message>
Message decode(std::string_view bytes) {
    try {
        return wire::read<Message>(wire::unpack(bytes));
    } catch (const std::exception& error) {
        throw Error("malformed message: {}", error.what());
    }
}

}  // namespace debugger_stop
