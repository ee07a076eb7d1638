"""The gateway as a library, in the process of a program that runs an agent."""
