"""Run each job with each server that can do it, check the result, and add up the costs."""

from importlib.metadata import version
from typing import NamedTuple

from bench.jobs import coding, device, office
from bench.jobs.agent import Agent, format_compact_json
from bench.jobs.servers import Commands, install_servers, start_server

PEER_NAMES = Commands._fields[1:]


class Cost(NamedTuple):
    call_count: int
    char_count: int  # Of the arguments and the replies.


class PeerComparison(NamedTuple):
    peer: Cost
    current: Cost  # Of only the jobs that the peer can do.


class JobResult(NamedTuple):
    """One job, or a total. A peer that cannot do the job is None."""

    name: str
    current: Cost
    previous: PeerComparison | None
    reference: PeerComparison | None


def sum_costs(costs):
    return Cost(sum(cost.call_count for cost in costs), sum(cost.char_count for cost in costs))


def sum_results(name, results):
    comparisons = []
    for peer_name in PEER_NAMES:
        pairs = [pair for result in results if (pair := getattr(result, peer_name))]
        comparisons.append(
            PeerComparison(sum_costs([pair.peer for pair in pairs]), sum_costs([pair.current for pair in pairs]))
        )
    return JobResult(name, sum_costs([result.current for result in results]), *comparisons)


def build_result(name, cost_by_server):
    current_cost = cost_by_server["current"]
    comparisons = [
        PeerComparison(cost_by_server[peer_name], current_cost) if peer_name in cost_by_server else None
        for peer_name in PEER_NAMES
    ]
    return JobResult(name, current_cost, *comparisons)


def run_scenario(scenario, server_name, command, root_path):
    """Return the exchanges of each job that the server can do, by the job's name."""
    script_by_job = {job: script for job in scenario.jobs if (script := getattr(job.scripts, server_name))}
    if not script_by_job:
        return {}
    root_path.mkdir()
    scenario.create_files(root_path)
    exchanges_by_job = {}
    with start_server(command, root_path) as client:
        agent = Agent(client, root_path)
        for job, script in script_by_job.items():
            agent.exchanges = exchanges_by_job[job.name] = []
            job.check_result(root_path, script(agent))
    return exchanges_by_job


def measure_scenario(scenario, commands, directory):
    """Return a JobResult for each job of scenario."""
    directory.mkdir()
    costs_by_job = {job.name: {} for job in scenario.jobs}
    for server_name, command in commands._asdict().items():
        for job_name, exchanges in run_scenario(scenario, server_name, command, directory / server_name).items():
            char_count = sum(len(each.arguments) + len(each.reply) for each in exchanges)
            costs_by_job[job_name][server_name] = Cost(len(exchanges), char_count)
    return [build_result(job_name, cost_by_server) for job_name, cost_by_server in costs_by_job.items()]


def measure_tool_list(command, directory):
    """Count what a model reads of tools/list: the names, the descriptions and the input schemas."""
    root_path = directory / "empty"
    root_path.mkdir(exist_ok=True)
    with start_server(command, root_path) as client:
        tools = client.send_request("tools/list")["tools"]
    return Cost(
        1, sum(len(tool["name"] + tool["description"] + format_compact_json(tool["inputSchema"])) for tool in tools)
    )


def iter_results(directory):
    """Yield a JobResult for each job, for the totals, and for tools/list, which the totals exclude."""
    commands = install_servers(directory)
    results = measure_scenario(coding.SCENARIO, commands, directory / "coding")
    yield from results
    yield sum_results(f"**coding jobs**, in click {version('click')}", results)
    for index, scenario in enumerate([*office.SCENARIOS, *device.SCENARIOS]):
        scenario_results = measure_scenario(scenario, commands, directory / str(index))
        yield from scenario_results
        results += scenario_results
    yield sum_results("**all jobs**", results)
    tool_list_costs = {name: measure_tool_list(command, directory) for name, command in commands._asdict().items()}
    yield build_result("`tools/list`", tool_list_costs)
