"""A local cluster with a Jobs server. Each line on stdin calls a function of this module."""

import json
import sys

import ray
from ray.cluster_utils import Cluster
from ray.core.generated import autoscaler_pb2

cluster = Cluster()
cluster.add_node(
    num_cpus=2,
    include_dashboard=True,
    dashboard_host="127.0.0.1",
    dashboard_port=int(sys.argv[1]),
    dashboard_agent_listen_port=0,
    # A dead node is still listed as alive when its actors' calls fail, but for 3 s instead of 15.
    _system_config={"health_check_initial_delay_ms": 0, "health_check_period_ms": 600},
)
ray.init(cluster.address, log_to_driver=False)
added_nodes, foreign_actors = [], []


@ray.remote(num_cpus=1)
class ForeignActor:
    def ping(self):
        pass


def add_node(**options):
    added_nodes.append(cluster.add_node(**options))


def kill_added_nodes(preempt=False):
    while added_nodes:
        node = added_nodes.pop()
        if preempt:
            reason = autoscaler_pb2.DRAIN_NODE_REASON_PREEMPTION
            ray._raylet.GcsClient(cluster.address).drain_node(node.node_id, reason, "test", 1)
        cluster.remove_node(node, allow_graceful=False)


def start_foreign_actor():
    foreign_actors.append(ForeignActor.remote())
    ray.get(foreign_actors[-1].ping.remote())


def kill_foreign_actors():
    while foreign_actors:
        ray.kill(foreign_actors.pop())


def count_actors():
    """Return the numbers of Racing's running and pending actors."""
    actors = ray._private.state.actors().values()
    states = [actor["State"] for actor in actors if actor["ActorClassName"] == "WorkerActor"]
    return states.count("ALIVE"), len(states) - states.count("ALIVE") - states.count("DEAD")


print("reply", json.dumps(cluster.address), flush=True)
for line in sys.stdin:
    name, options = json.loads(line)
    print("reply", json.dumps(globals()[name](**options)), flush=True)
