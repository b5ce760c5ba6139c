"""Scenarios in, events out: traffic, sea, sensors, faults and the oracle."""

from .oracle import Oracle
from .scenario import Scenario
from .scenario_files import bundled_scenarios, load_scenario
from .simulation import simulate

__all__ = ["Oracle", "Scenario", "bundled_scenarios", "load_scenario", "simulate"]
