#include "debugger_stop/model/naming.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/format.h>

namespace debugger_stop {
namespace {

/// Several readers are kept for each file, because one may have exited before it is asked.
constexpr std::size_t most_readers = 3;

/// Since glibc 2.41, every call that can wait ends in the same few functions.
bool is_system_call_wrapper(const std::vector<Frame>& names) {
    return names.front().function.contains("_syscall_cancel");
}

/// `names_of` gives the frames that stand for one of the stack's.
template <typename Entry, typename NamesOf>
std::span<const Entry> without_wrappers(std::span<const Entry> stack, NamesOf names_of) {
    while (stack.size() > 1 && is_system_call_wrapper(names_of(stack.back())))
        stack = stack.first(stack.size() - 1);
    return stack;
}

}  // namespace

void Naming::File::try_next_reader() {
    readers.pop_front();
    unasked.merge(std::exchange(asked, {}));
}

void Naming::want(std::span<const Frame> frames, Reader reader) {
    for (const Frame& frame : frames) {
        if (!frame.code) continue;
        const auto [entry, is_new] = files_.try_emplace({frame.module, frame.code->identity});
        File& file = entry->second;
        if (is_new && first_choice_) file.readers.push_back(*first_choice_);
        if (file.readers.size() < most_readers && !std::ranges::contains(file.readers, reader))
            file.readers.push_back(reader);
        file.a_node_has_dwarf |= frame.code->node_has_dwarf;
        const Address address = frame.code->address;
        if (!file.names.contains(address) && !file.asked.contains(address)) file.unasked.insert(address);
    }
}

std::map<Naming::Reader, std::vector<FileAddresses>> Naming::take_questions() {
    std::map<Reader, std::vector<FileAddresses>> questions;
    std::set<Reader> busy;
    for (const auto& [key, file] : files_) {
        if (!file.asked.empty()) busy.insert(file.readers.front());
    }
    for (auto& [key, file] : files_) {
        if (file.unasked.empty() || file.readers.empty() || busy.contains(file.readers.front())) continue;
        file.asked.swap(file.unasked);
        questions[file.readers.front()].push_back(
            {key.first, key.second, {file.asked.begin(), file.asked.end()}});
    }
    return questions;
}

void Naming::learn(Reader reader, const CodeNames& answer) {
    for (const FileNames& found : answer.files) {
        const auto entry = files_.find({found.path, found.identity});
        if (entry == files_.end() || !entry->second.is_asked_of(reader)) continue;
        File& file = entry->second;
        for (const auto& [address, frames] : found.names) {
            if (!frames.empty()) file.names[address] = frames;
        }
        if (!found.problem.empty()) file.problem = found.problem;
        const bool node_knows_more = reader == first_choice_ && !found.is_complete && file.a_node_has_dwarf;
        found.problem.empty() && !node_knows_more ? file.asked.clear() : file.try_next_reader();
    }
    lose(reader, "the answer left it out");
}

void Naming::lose(Reader reader, const std::string& reason) {
    for (auto& [key, file] : files_) {
        if (!file.is_asked_of(reader)) continue;
        file.problem = reason;
        file.try_next_reader();
    }
}

bool Naming::awaits_answers() const {
    return std::ranges::any_of(files_, [](const auto& entry) { return !entry.second.asked.empty(); });
}

std::vector<Frame> Naming::names_of(const Frame& frame) const {
    if (!frame.code) return {frame};
    std::vector<Frame> names{{frame.function}};
    if (const auto file = files_.find({frame.module, frame.code->identity}); file != files_.end()) {
        if (const auto found = file->second.names.find(frame.code->address);
            found != file->second.names.end())
            names = found->second;
    }
    for (Frame& name : names) {
        name.module = frame.module;
        // An address in the file is the same in every rank, and addr2line takes it.
        if (name.function.empty()) name.function = fmt::format("{:#x}", frame.code->address);
    }
    for (const auto& [name, value, depth, is_argument] : frame.variables) {
        if (depth < names.size()) names[depth].variables.push_back({name, value, 0, is_argument});
    }
    return names;
}

std::vector<Frame> Naming::named(std::span<const Frame> stack) const {
    std::vector<Frame> frames;
    for (const Frame& frame : without_wrappers(stack, std::bind_front(&Naming::names_of, this)))
        std::ranges::move(names_of(frame), std::back_inserter(frames));
    return frames;
}

StackSet Naming::named(const StackSet& set, bool full) const {
    StackSet expanded;
    std::vector<std::vector<Frame>> names;
    std::vector<std::uint32_t> first_numbers;
    for (const Frame& frame : set.frames) {
        first_numbers.push_back(static_cast<std::uint32_t>(expanded.frames.size()));
        std::ranges::copy(names.emplace_back(names_of(frame)), std::back_inserter(expanded.frames));
    }
    const auto names_at = [&](std::uint32_t frame) -> const std::vector<Frame>& { return names[frame]; };
    for (const StackSet::Stack& stack : set.stacks) {
        std::vector<std::uint32_t>& frames = expanded.stacks.emplace_back(stack).frames;
        frames.clear();
        const std::span<const std::uint32_t> all = stack.frames;
        for (const std::uint32_t frame : full ? all : without_wrappers(all, names_at)) {
            for (std::uint32_t i = 0; i < names[frame].size(); ++i)
                frames.push_back(first_numbers[frame] + i);
        }
    }
    StackMerger merger;  // Different addresses can be on the same line.
    merger.add(expanded);
    return merger.result();
}

std::vector<UnreadFile> Naming::unread_files() const {
    std::vector<UnreadFile> unread;
    for (const auto& entry : files_) {
        const File& file = entry.second;
        const auto lacks_name = [&](Address address) { return !file.names.contains(address); };
        if (std::ranges::any_of(file.unasked, lacks_name) || std::ranges::any_of(file.asked, lacks_name))
            unread.push_back({entry.first.first, file.problem});
    }
    return unread;
}

}  // namespace debugger_stop
