#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DType {
    Bool,
    U8,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    Complex64,
    Complex128,
}
impl DType {
    pub const ALL: [DType; 12] = [
        Self::Bool,
        Self::U8,
        Self::I8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::F16,
        Self::BF16,
        Self::F32,
        Self::F64,
        Self::Complex64,
        Self::Complex128,
    ];
    pub fn size(self) -> usize {
        todo!()
    }
}
impl std::fmt::Display for DType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}
pub trait Element: Copy + 'static {
    const DTYPE: DType = DType::F32;
    fn cast<U: Element>(self) -> U {
        todo!()
    }
}
macro_rules! elements { ($($t:ty),*) => { $(impl Element for $t {})* } }
elements!(
    bool,
    u8,
    i8,
    i16,
    i32,
    i64,
    half::f16,
    half::bf16,
    f32,
    f64,
    num_complex::Complex32,
    num_complex::Complex64
);
#[macro_export]
macro_rules! dispatch {
    ($dtype:expr, $T:ident => $body:expr) => {{
        let _ = $dtype;
        type $T = f32;
        $body
    }};
}
