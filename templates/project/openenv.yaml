# What `openenv validate` reads. Keep it in step with environment.ts.
spec_version: 1
name: NAME
version: 1.0.0
type: space
runtime: docker
port: 8000
validation:
  reward:
    range: [0.0, 1.0]
    floor_margin: 0.5
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 512
    episode_timeout_s: 60.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [tools]
  execution:
    dockerfile: validation/Dockerfile
    probe_path: validation/runtime.json
