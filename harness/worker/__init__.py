"""What runs in, or feeds, a worker process. A change to any file here reruns every job."""
