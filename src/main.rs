fn main() -> std::process::ExitCode {
    krm_expand::main()
}
