//! The macros that turn one declaration into an instruction's struct, schema and builder.

/// Declares an instruction.
///
/// After its mnemonic come its [`Class`](super::Class), then `on` and its engine if it is a
/// NeuronCore's (`on engine` where an operand names that), then `with State` if it uses what the
/// engine keeps between instructions. Each operand that can point at memory has `as` and its
/// [`Role`](super::Role). An operand with `= value` may be left out.
macro_rules! instruction {
    (@default) => { None };
    (@default $default:expr) => { Some($default as i64) };
    (@role) => { None };
    (@role $role:ident) => { Some($crate::instr::Role::$role) };
    (@engine $instr:ident engine) => { $instr.engine };
    (@engine $instr:ident $pipe:ident) => { $crate::Pipe::$pipe };
    ($(#[doc = $doc:literal])+ $name:ident / $builder:ident = $mnemonic:literal:
        $class:ident $(on $engine:ident)? $(with $state:ident)? {
        $($(#[doc = $field_doc:literal])+
        $field:ident: $type:ty $(as $role:ident)? $(= $default:expr)?,)*
    }) => {
        const _: () = $name::SCHEMA.assert_roles();

        $(impl $crate::instr::neuron::OnEngine for $name {
            fn engine(&self) -> $crate::Pipe {
                instruction!(@engine self $engine)
            }
        })?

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
                class: $crate::instr::Class::$class,
                role: instruction!(@role $($state)?),
                fields: &[$($crate::instr::Field {
                    name: stringify!($field),
                    kind: <$type as $crate::instr::Operand>::KIND,
                    role: instruction!(@role $($role)?),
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

/// The [`Role`](super::Role) that the declaration of `Self` gives an operand.
macro_rules! role {
    ($operand:ident) => {
        const { Self::SCHEMA.role_of(stringify!($operand)) }
    };
}

/// Declares [`Opcode`](super::Opcode), [`Instr`](super::Instr) and [`Group`](super::Group).
///
/// Every instruction of a group must implement the group's trait, if it names one. `Box` holds the
/// large instructions, which would slow the moving of the others.
macro_rules! instruction_set {
    ($($(#[doc = $doc:literal])+
        $group:ident($members:ident $(: $common:path)?) in $holder:ident $names:tt)+) => {
        instruction_set!(@groups $($group $members $holder $names)+);

        /// An instruction, by the kind of unit that carries it out. Matches on a group's members
        /// have no wildcard, so that a new instruction does not compile until each has an arm for it.
        #[derive(Clone, Copy, Debug)]
        pub enum Group<'a> {
            $($(#[doc = $doc])+ $group($members<'a>),)+
        }

        $(instruction_set!(@members $(#[doc = $doc])+ $members $names $($common)?);)+
    };
    (@members $(#[doc = $doc:literal])+ $members:ident { $($name:ident,)+ }) => {
        $(#[doc = $doc])+
        #[derive(Clone, Copy, Debug)]
        pub enum $members<'a> {
            $(#[doc = concat!("A [`", stringify!($name), "`].")] $name(&'a $name),)+
        }

        impl $members<'_> {
            /// The opcodes of the group.
            pub const OPCODES: &'static [Opcode] = &[$(Opcode::$name),+];
        }
    };
    (@members $(#[doc = $doc:literal])+ $members:ident { $($name:ident,)+ } $common:path) => {
        instruction_set!(@members $(#[doc = $doc])+ $members { $($name,)+ });

        impl std::ops::Deref for $members<'_> {
            type Target = dyn $common;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                match *self {
                    $($members::$name(instr) => instr,)+
                }
            }
        }
    };
    (@groups $($group:ident $members:ident $holder:ident { $($name:ident,)+ })+) => {
        instruction_set!(@all $($($name: $holder<$name>,)+)+);

        impl Instr {
            /// The same instruction, in its group.
            #[inline(always)]
            pub fn group(&self) -> Group<'_> {
                match self {
                    $($(Instr::$name(instr) => Group::$group($members::$name(instr)),)+)+
                }
            }
        }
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
