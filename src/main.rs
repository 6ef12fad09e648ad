//! The `scull` command (RFC 0011). It uses the library as any other program would.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
