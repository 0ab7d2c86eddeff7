import nengo
from hypothesis import HealthCheck, settings

pytest_plugins = ["harness", "process_settings", "servers"]

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

# Parallel tests would wait for the cache's lock, and write outside their folders.
nengo.rc["decoder_cache"]["enabled"] = "False"
