"""What every compiled or long-running part needs: compilation, vectors, workers and progress."""
