//! Moves bytes with MPI.
