#include "sdebug/target/target.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <span>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/slurm/side_step.hpp"

namespace debugger_stop {
namespace {

using State = slurm::Job::State;

constexpr std::size_t most_jobs_to_search = 64;

std::string user_name(uid_t uid) {
    const passwd* account = getpwuid(uid);
    return account != nullptr ? account->pw_name : fmt::format("uid {}", uid);
}

/// Nothing that comes from a job is then read, or loaded, with root's rights.
void become_owner(const slurm::Job& job) {
    if (geteuid() == job.owner) return;
    if (geteuid() != 0)
        throw Error("job {} belongs to {}; only its owner can debug it", job.id, user_name(job.owner));
    const passwd* account = getpwuid(job.owner);
    if (account == nullptr)
        throw Error("job {} belongs to uid {}, which this host does not know", job.id, job.owner);
    check(initgroups(account->pw_name, account->pw_gid), "initgroups");
    check(setgid(account->pw_gid), "setgid");
    check(setuid(job.owner), "setuid");
    setenv("HOME", account->pw_dir, 1);
}

bool is_ours(const std::vector<StepPart>& parts) {
    return parts.front().step.name == agent_step_name || parts.front().step.name == tool_daemon_step_name;
}

bool is_of_daemons(const Target& target) { return is_launchers_daemon(target.parts.front().step.name); }

bool is_script(const Target& target) {
    return target.id.step == StepId::batch || target.id.step == StepId::interactive;
}

/// Takes all steps of one job, and gives those that `name` can mean.
std::vector<Target> choose_among(std::vector<Target> steps, const StepName& name) {
    // mpirun's own node has its ranks beneath mpirun: in a script, or in a step of one task.
    std::vector<Target> related;
    for (const Target& step : steps) {
        if (is_of_daemons(step)) related.push_back(step);
    }
    const bool has_daemons = !related.empty();
    for (const Target& step : steps) {
        const bool may_have_mpirun =
            has_daemons && !is_of_daemons(step) && step.id.is_numbered() && step.ranks().size() == 1;
        if (is_script(step) || (may_have_mpirun && steps.size() <= most_steps_to_probe))
            related.push_back(step);
    }

    // A script is meant only if it runs its program itself, or through mpirun.
    const bool has_numbered =
        std::ranges::any_of(steps, [](const Target& step) { return step.id.is_numbered(); });
    const auto is_meant = [&](const Target& step) {
        if (name.step) return step.id.step == *name.step;
        if (is_of_daemons(step)) return step.id == related.front().id;
        return step.id.is_numbered() || (is_script(step) && !has_numbered);
    };
    std::erase_if(steps, std::not_fn(is_meant));
    for (Target& step : steps) {
        step.tag = name.tag;
        step.stands_for_related = !name.step && is_of_daemons(step);
        if (has_daemons)
            std::ranges::copy_if(related, std::back_inserter(step.related),
                                 [&](const Target& other) { return other.id != step.id; });
    }
    return steps;
}

std::vector<Target> steps_of(const std::vector<slurm::Job>& allocations, const StepName& name) {
    std::map<std::uint32_t, std::vector<Target>> by_job;
    for (std::vector<StepPart>& parts : load_all_step_parts(allocations)) {
        if (is_ours(parts)) continue;
        const std::uint32_t job = parts.front().job.leader;
        Target target{parts.front().step.id};
        for (StepPart& part : parts) {
            const std::uint32_t component = part.job.het_group.value_or(part.step.het_component.value_or(0));
            (name.component.value_or(component) == component ? target.parts : target.other_parts)
                .push_back(std::move(part));
        }
        if (!target.parts.empty()) by_job[job].push_back(std::move(target));
    }
    std::vector<Target> targets;
    for (auto& [job, steps] : by_job)
        std::ranges::move(choose_among(std::move(steps), name), std::back_inserter(targets));
    return targets;
}

}  // namespace

bool Target::expects_launcher() const {
    return !is_settled() && (!id.is_numbered() || !tag.empty() || launcher_named(parts.front().step.name));
}

Target Target::as_tasks() const {
    Target tasks{id, parts, other_parts};
    for (auto* some : {&tasks.parts, &tasks.other_parts}) {
        for (StepPart& part : *some) part.resolver.kind = RankResolver::Kind::tasks;
    }
    return tasks;
}

RankSet Target::ranks() const {
    if (launch) return RankSet::first(launch->size);
    RankSet all;
    for (const StepPart& part : parts) all.insert(part.ranks());
    return all;
}

bool Target::has_ended() const {
    return std::ranges::none_of(parts, [](const StepPart& part) {
        return std::ranges::contains(slurm::load_steps(part.job.id), part.step.id, &slurm::Step::id);
    });
}

Target Target::whole_step() const {
    Target whole = *this;
    whole.other_parts.clear();
    whole.parts.insert(whole.parts.end(), other_parts.begin(), other_parts.end());
    return whole;
}

Error ambiguity(const std::vector<Target>& targets, std::string_view situation) {
    std::string list;
    for (const Target& target : std::span(targets).first(std::min(targets.size(), most_steps_to_probe))) {
        const std::string_view program =
            target.launch ? file_name(target.launch->program) : target.parts.front().step.name;
        list += fmt::format("\n  {:<12} {:<11} {}", target.name(), counted(target.ranks().size(), "rank"),
                            printable(program));
    }
    return Error("{} steps are {}; name one:{}{}", targets.size(), situation, list,
                 targets.size() > most_steps_to_probe ? "\n  ..." : "");
}

std::optional<StepName> current_allocation() {
    const char* job = std::getenv("SLURM_JOB_ID");
    if (job == nullptr) return std::nullopt;
    // An array's last task has the array's own id, which alone would mean all of its tasks.
    const char* array = std::getenv("SLURM_ARRAY_JOB_ID");
    const char* task = std::getenv("SLURM_ARRAY_TASK_ID");
    return StepName::parse(array != nullptr && task != nullptr ? fmt::format("{}_{}", array, task) : job);
}

std::vector<slurm::Job> running_allocations(const StepName& name) {
    std::vector<slurm::Job> jobs = slurm::load_jobs(name.job);
    if (jobs.empty()) throw Error("Slurm knows no job {}; see squeue --me", name.job);
    // Ranks are counted from the first component, whichever was named.
    if (jobs.front().leader != name.job && jobs.front().het_group)
        jobs = slurm::load_jobs(jobs.front().leader);
    become_owner(jobs.front());

    if (name.array_task) {
        std::erase_if(jobs, [&](const slurm::Job& job) { return job.array_task != name.array_task; });
        if (jobs.empty()) throw NotYet("job {} has no running array task {}", name.job, *name.array_task);
    } else if (name.step && jobs.front().array_task) {
        std::erase_if(jobs, [&](const slurm::Job& job) { return job.id != name.job; });
    }
    const auto any_is = [&](State state) { return std::ranges::contains(jobs, state, &slurm::Job::state); };
    if (!any_is(State::running)) {
        if (any_is(State::pending))
            throw NotYet("job {} is still pending; add --wait to wait for it to stop", name.job);
        if (any_is(State::suspended))
            throw NotYet("job {} is suspended; try again once it is resumed", name.job);
        throw Error("job {} has ended; only a running job can be debugged", name.job);
    }
    std::erase_if(jobs, [](const slurm::Job& job) { return job.state != State::running; });
    return jobs;
}

std::vector<Target> candidates(const std::optional<StepName>& given) {
    if (const auto name = given ? given : current_allocation()) {
        std::vector<Target> targets = steps_of(running_allocations(*name), *name);
        if (!targets.empty()) return targets;
        if (name->step)
            throw NotYet("step {} is not running; see squeue --steps",
                         to_string(StepId{name->job, *name->step}));
        throw NotYet("job {} has no running step{}", name->job, name->component ? " in that component" : "");
    }
    std::vector<slurm::Job> jobs = slurm::load_jobs_of(geteuid());
    std::erase_if(jobs, [](const slurm::Job& job) { return job.state != State::running; });
    if (jobs.size() > most_jobs_to_search) throw Error("you have {} running jobs; name one", jobs.size());
    std::vector<Target> targets = steps_of(jobs, {});
    if (targets.empty()) throw NotYet("you have no running step");
    return targets;
}

}  // namespace debugger_stop
