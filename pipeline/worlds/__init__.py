"""Where factors come from. Each world has a file in conf/world/."""
