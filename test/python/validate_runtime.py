"""Prints what the runtime checks of `openenv validate` say of a server that runs outside Docker.

Usage: validate_runtime.py PROJECT URL
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from openenv.validation.graders.runtime import basic
from openenv.validation.parsers.openenv_yaml import OpenEnvYamlParser
from openenv.validation.runtime.collector import collect_runtime_evidence
from openenv.validation.runtime.contracts import load_runtime_plan

project = Path(sys.argv[1])
manifest = OpenEnvYamlParser().parse(project)
plan = load_runtime_plan(project, manifest.execution)
evidence = collect_runtime_evidence(sys.argv[2], plan, episode_timeout_s=30)
subject = SimpleNamespace(manifest=manifest, runtime_evidence=evidence)
graders = [basic.RewardWellFormedGrader, basic.ObservationSchemaGrader, basic.StateContractGrader]
results = [grader().run(subject) for grader in graders]
print(json.dumps([[result.status.value, result.evidence] for result in results]))
