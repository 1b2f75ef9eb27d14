"""Mirrors stored results in MLflow. The parent process is its only writer."""

from pipeline.tracking.tracker import Tracker, log_report

__all__ = ["Tracker", "log_report"]
