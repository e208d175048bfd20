#include "debugger_stop/inspect/pytorch/process_groups.hpp"

#include <algorithm>
#include <utility>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

/// pybind11's object points to a c10d::ProcessGroup, which begins with a few pointers and counts, and then
/// has its rank and size.
bool has_rank_and_size(PythonObjects& objects, const ProcessGroup& group, Rank rank) {
    const Address native = objects.field(group.object, 16);
    const Address wanted = rank | static_cast<Address>(group.members.size()) << 32;
    return objects.word(native + 24) == wanted || objects.word(native + 32) == wanted;
}

std::vector<Rank> members_in(PythonObjects& objects, Address group_ranks_by_rank) {
    const std::vector<PythonObjects::Item> items = objects.items(group_ranks_by_rank);
    std::vector<Rank> members(items.size());
    for (const auto& [rank, group_rank] : items) {
        const std::int64_t place = objects.integer(group_rank).value_or(-1);
        const std::int64_t member = objects.integer(rank).value_or(-1);
        if (place < 0 || place >= std::ssize(members) || member < 0 || member > INT32_MAX)
            throw Error("the ranks of one of its process groups cannot be read");
        members[place] = static_cast<Rank>(member);
    }
    return members;
}

/// Of torch.distributed. 0 if that has not been imported.
Address distributed_variables(const PythonProcess& python, PythonObjects& objects) {
    return python.module_variables(objects, "torch.distributed.distributed_c10d");
}

}  // namespace

bool has_process_group(AddressSpace& space) try {
    const auto python = std::ranges::any_of(space.image().mappings(), is_pytorch_library, &Mapping::path)
                            ? PythonProcess::find(space)
                            : std::nullopt;
    if (!python) return false;
    PythonObjects objects = python->objects();
    const Address module = distributed_variables(*python, objects);
    const Address names = module != 0 ? objects.item(module, "_pg_names") : 0;
    return names != 0 && !objects.items(names).empty();
} catch (const Error&) {
    return false;
}

std::vector<ProcessGroup> read_process_groups(const PythonProcess& python, Rank rank) {
    if (!python.obstacle().empty()) throw Error("{}", python.obstacle());
    PythonObjects objects = python.objects();
    const Address module = distributed_variables(python, objects);
    const auto variable = [&](std::string_view name) {
        const Address value = module != 0 ? objects.item(module, name) : 0;
        if (value == 0) throw Error("its torch.distributed lacks {}", name);
        return value;
    };

    const Address default_group = objects.attribute(variable("_world"), "_default_pg");
    const std::vector<PythonObjects::Item> all_members = objects.items(variable("_pg_group_ranks"));
    std::vector<ProcessGroup> groups;
    for (const auto& [object, name] : objects.items(variable("_pg_names"))) {
        const auto members = std::ranges::find(all_members, object, &PythonObjects::Item::first);
        if (members == all_members.end()) continue;  // It is being made.
        groups.insert(
            object == default_group ? groups.begin() : groups.end(),
            {object, objects.text(name), members_in(objects, members->second), object == default_group});
    }
    if (groups.empty() || !groups.front().is_default)
        throw Error("it is not through init_process_group, or has destroyed its groups");
    if (!has_rank_and_size(objects, groups.front(), rank))
        throw Error("its rank in the default group is another; the ranks are not one PyTorch job");
    return groups;
}

}  // namespace debugger_stop
