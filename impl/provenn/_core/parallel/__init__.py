"""Worker processes, threads and Dask clusters."""
