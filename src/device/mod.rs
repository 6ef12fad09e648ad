pub enum Place {
    Cpu,
}
