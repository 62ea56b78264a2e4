//! The macros that turn one declaration into an instruction's struct, schema and builder.

/// Declares an instruction. A field with `= value` may be left out.
macro_rules! instruction {
    (@default) => { None };
    (@default $default:expr) => { Some($default as i64) };
    ($(#[doc = $doc:literal])+ $name:ident / $builder:ident = $mnemonic:literal {
        $($(#[doc = $field_doc:literal])+ $field:ident: $type:ty $(= $default:expr)?,)*
    }) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[doc = $field_doc])+ pub $field: $type,)*
        }

        #[doc = concat!("A [`", stringify!($name), "`] whose operands are still expressions.")]
        #[derive(Clone, Debug, Default)]
        #[must_use]
        pub struct $builder {
            $($field: Option<$crate::instr::Argument>,)*
        }

        impl $builder {$(
            $(#[doc = $field_doc])+
            pub fn $field(mut self, value: impl Into<$crate::instr::Argument>) -> Self {
                self.$field = Some(value.into());
                self
            }
        )*}

        impl From<$builder> for $crate::instr::Issue {
            fn from(builder: $builder) -> Self {
                let $builder { $($field),* } = builder;
                Self::new($crate::instr::Opcode::$name, [$($field),*])
            }
        }

        impl $name {
            pub(crate) const SCHEMA: $crate::instr::Schema = $crate::instr::Schema {
                mnemonic: $mnemonic,
                doc: concat!($($doc),+),
                fields: &[$($crate::instr::Field {
                    name: stringify!($field),
                    kind: <$type as $crate::instr::Operand>::KIND,
                    default: instruction!(@default $($default)?),
                    doc: concat!($($field_doc),+),
                }),*],
            };

            /// Starts a statement that issues this instruction.
            pub fn issue() -> $builder {
                $builder::default()
            }

            #[inline]
            #[allow(unused_mut, unused_variables, reason = "some instructions have no operands")]
            pub(crate) fn decode(
                mut raw: impl FnMut() -> i64,
                geometries: &[(u8, $crate::instr::Geometry)],
                resolver: &impl $crate::Resolver,
            ) -> Result<Self, $crate::instr::BadOperand> {
                let mut fields = Self::SCHEMA.fields.iter().enumerate();
                Ok(Self {$($field: {
                    let (position, field) = fields.next().expect("a field for each operand");
                    let raw = raw();
                    $crate::instr::decode_operand::<$type>(raw, position, geometries, resolver)
                        .ok_or($crate::instr::BadOperand { field, raw })?
                },)*})
            }

            pub(crate) fn operands(&self) -> Vec<$crate::instr::OperandValue> {
                vec![$($crate::instr::Operand::value(&self.$field)),*]
            }
        }
    };
}

/// Declares [`Opcode`](super::Opcode) and [`Instr`](super::Instr) over a list of instructions.
/// Those in `boxed` are large, and would slow the moving of the others.
macro_rules! instruction_set {
    ($($name:ident,)+ @boxed $($large:ident,)+) => {
        instruction_set!(@all $($name: $name,)+ $($large: Box<$large>,)+);
    };
    (@all $($name:ident: $held:ty,)+) => {
        $(impl From<$name> for Instr {
            #[inline]
            fn from(instr: $name) -> Instr {
                Instr::$name(instr.into())
            }
        })+

        /// The kind of an [`Instr`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Opcode {
            $(#[doc = concat!("A [`", stringify!($name), "`].")] $name,)+
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &'static [Opcode] = &[$(Opcode::$name),+];

            /// The mnemonic and operands.
            pub const fn schema(self) -> &'static Schema {
                match self {
                    $(Opcode::$name => &$name::SCHEMA,)+
                }
            }
        }

        /// One operation on one pipe, with concrete addresses, strides and counts.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Instr {
            $(#[doc = concat!("A [`", stringify!($name), "`].")] $name($held),)+
        }

        impl Instr {
            /// Builds an instruction from operands that `raw` yields in the schema's order.
            #[inline]
            pub fn decode(
                opcode: Opcode,
                raw: impl FnMut() -> i64,
                geometries: &[(u8, Geometry)],
                resolver: &impl $crate::Resolver,
            ) -> Result<Instr, BadOperand> {
                match opcode {
                    $(Opcode::$name => $name::decode(raw, geometries, resolver).map(Instr::from),)+
                }
            }

            /// The kind of instruction.
            pub const fn opcode(&self) -> Opcode {
                match self {
                    $(Instr::$name(_) => Opcode::$name,)+
                }
            }

            /// The operands, in the schema's order.
            pub fn operands(&self) -> Vec<OperandValue> {
                match self {
                    $(Instr::$name(instr) => instr.operands(),)+
                }
            }
        }
    };
}
