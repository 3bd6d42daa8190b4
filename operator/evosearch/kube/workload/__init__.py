"""What runs on the cluster for a search: Jobs, their pods and logs, and their account."""
