//! What a core executed, with no times: its instructions, and the operands of each call.

use tiletime_isa::{CoreKind, Pipe};

use super::operands::{self, register, value};

/// The name given to an instruction whose line has none.
pub(super) const UNNAMED: &str = "unnamed";

/// One sub-core of the vendor's simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CoreName {
    pub group: u32,
    pub kind: CoreKind,
    pub sub: u8,
}

impl CoreName {
    /// The first `coreN` of a text, with the `.veccoreN` or `_cubecoreN` after it if there is one.
    pub fn find(text: &str) -> Option<(u32, Option<CoreName>)> {
        let rest = text.split_once("core")?.1;
        let group = operands::number(rest)?.try_into().ok()?;
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let kinds = [("veccore", CoreKind::Vector), ("cubecore", CoreKind::Cube)];
        let name = kinds.into_iter().find_map(|(word, kind)| {
            let sub = operands::number(rest.get(1..)?.strip_prefix(word)?)?.try_into().ok()?;
            Some(CoreName { group, kind, sub })
        });
        Some((group, name))
    }
}

impl std::fmt::Display for CoreName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.kind == CoreKind::Cube { "cube" } else { "vec" };
        write!(f, "core{}.{kind}core{}", self.group, self.sub)
    }
}

/// Where an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unit {
    Pipe(Pipe),
    /// Inside a vector function of the 950.
    Registers,
}

impl Unit {
    /// The unit behind any of the names that the tools give it.
    pub fn named(name: &str) -> Option<Unit> {
        Some(Unit::Pipe(match name {
            "SCALAR" | "SCALARLDST" | "FC" | "FLOWCTRL" | "ALL" | "S" => Pipe::S,
            "VEC" | "VECTOR" | "PUSHQ" | "V" => Pipe::V,
            "CUBE" | "M" => Pipe::M,
            "MTE1" => Pipe::Mte1,
            "MTE2" => Pipe::Mte2,
            "MTE3" => Pipe::Mte3,
            "FIXP" | "FIXPIPE" | "FIX" => Pipe::Fix,
            _ => return name.starts_with("RVEC").then_some(Unit::Registers),
        }))
    }

    pub fn pipe(self) -> Option<Pipe> {
        if let Unit::Pipe(pipe) = self { Some(pipe) } else { None }
    }

    /// Whether only a cube core has it.
    pub fn is_of_cube(self) -> bool {
        matches!(self.pipe(), Some(Pipe::M | Pipe::Mte1 | Pipe::Fix))
    }
}

/// What an instruction is, as far as order, time and the operands to keep depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// Scalar arithmetic, and whatever only sets a mode.
    Plain,
    Load,
    Store,
    Jump,
    Loop,
    EndLoop,
    End,
    SetRegister,
    SetMask,
    Set,
    Wait,
    Barrier,
    SetCross,
    WaitCross,
    Function,
    /// Work of another pipe than the scalar unit.
    Data,
}

impl Class {
    pub fn of(unit: Unit, mnemonic: &str, detail: &str) -> Class {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
        match mnemonic {
            _ if unit == Unit::Registers => Class::Plain,
            "LOOP" => Class::Loop,
            "ENDLOOP" => Class::EndLoop,
            "END" => Class::End,
            "MOV_SPR_XN" => Class::SetRegister,
            "MOVEMASK" => Class::SetMask,
            "SET_FLAG" | "SET_FLAGI" => Class::Set,
            "WAIT_FLAG" | "WAIT_FLAGI" => Class::Wait,
            "BAR" | "DSB" => Class::Barrier,
            "VF" => Class::Function,
            "PUSH_PB" | "END_LABEL" | "NOP" | "NOP_PIPE" => Class::Plain,
            _ if starts(&["SET_CROSS_CORE"]) => Class::SetCross,
            _ if starts(&["WAIT_FLAG_DEV"]) => Class::WaitCross,
            _ if unit != Unit::Pipe(Pipe::S)
                || starts(&["SET_INTRA", "WAIT_INTRA", "GET_BUF", "RLS_BUF"]) =>
            {
                Class::Data
            }
            _ if starts(&["JUMP"]) || detail.contains("PC:") => Class::Jump,
            _ if starts(&["LD_", "LDP_", "DC_PRELOAD"]) => Class::Load,
            _ if starts(&["ST_", "STP_", "STI_"]) => Class::Store,
            _ => Class::Plain,
        }
    }

    /// How many values are kept of each call.
    pub fn values(self) -> usize {
        match self {
            Class::Plain | Class::EndLoop | Class::End | Class::Barrier | Class::Function => 0,
            Class::Data => 4,
            _ => 1,
        }
    }

    /// The values of one call; any that the text lacks is 0.
    pub fn read(self, detail: &str) -> [u64; 4] {
        let first = match self {
            Class::Data => {
                return ["XD:", "XN:", "XM:", "XT:"].map(|key| value(detail, key).unwrap_or(0));
            }
            Class::Load | Class::Store => address(detail),
            Class::Jump => value(detail, "PC:"),
            Class::Loop => value(detail, "Num:"),
            Class::SetRegister | Class::SetMask => value(detail, "XN:"),
            Class::Set | Class::Wait => value(detail, "ID:"),
            Class::SetCross | Class::WaitCross => value(detail, "XT:").or(value(detail, "IMM:")),
            _ => None,
        };
        [first.unwrap_or(0), 0, 0, 0]
    }
}

/// A base, plus an index in elements or an offset of 12 bits with a sign.
fn address(detail: &str) -> Option<u64> {
    let base = value(detail, "XN:")?;
    Some(base.wrapping_add(match value(detail, "XM:") {
        Some(index) => {
            let dtype = operands::type_word(detail).and_then(operands::leading_type);
            index.wrapping_mul(dtype.map_or(1, |(dtype, _)| dtype.bytes_for(1)))
        }
        None => ((value(detail, "IMM:").unwrap_or(0) << 52) as i64 >> 52) as u64,
    }))
}

/// One instruction of a core's code.
#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub pc: u64,
    pub unit: Unit,
    pub class: Class,
    pub mnemonic: Box<str>,
    /// Its encoding, in the formats that give it.
    pub word: Option<u32>,
    /// The operands of its first call.
    pub detail: Box<str>,
    pub calls: usize,
    /// [`Class::values`] for each call.
    pub values: Vec<u64>,
    /// In the 950's dialect, the number of each call in the core's stream.
    pub ids: Vec<u32>,
}

impl Instruction {
    pub fn values(&self, call: usize) -> &[u64] {
        &self.values[call * self.class.values()..][..self.class.values()]
    }

    /// Whether the trace names its registers and gives their values.
    pub fn has_operands(&self) -> bool {
        ["XD:", "XN:", "XI:"].iter().any(|key| self.detail.contains(key))
    }

    /// The scalar registers that it reads, and those that it writes.
    pub fn registers(&self) -> (u32, u32) {
        let named =
            |keys: [&str; 3]| keys.iter().fold(0, |set, key| set | register(&self.detail, key));
        let (sources, results) = match self.word.filter(|_| !self.detail.contains('=')) {
            Some(word) => self.encoded_registers(word),
            None => (named(["XN:", "XM:", "XT:"]), named(["XD:", "XI:", "XJ:"])),
        };
        let writes =
            matches!(self.class, Class::Plain | Class::Load) && self.unit == Unit::Pipe(Pipe::S);
        if writes { (sources, results) } else { (sources | results, 0) }
    }

    /// Every encoding has XD from bit 17, XN from 12, XM or XJ from 7 and XT from 2.
    fn encoded_registers(&self, word: u32) -> (u32, u32) {
        let [d, n, m, t] = [17, 12, 7, 2].map(|low| 1 << (word >> low & 31));
        match (self.class, &*self.mnemonic) {
            (Class::Data, _) => (n | m | t, d),
            (Class::SetRegister, _) | (_, "DC_PRELOAD_XN_IMM") => (n, 0),
            (_, "LDP_XI_XJ_XN" | "STP_XI_XJ_XN") => (n, d | m),
            (_, "MOV_XD_IMM" | "MOVX8_XD_IMM" | "MOV_XD_SPR" | "MOVK" | "SHL" | "SHR") => (0, d),
            (_, "NOP" | "END_LABEL" | "DCCI" | "PUSH_PB") => (0, 0),
            (Class::Plain | Class::Load | Class::Store, _) => (n, d),
            _ => (0, 0),
        }
    }

    /// The pipe that sets a flag, and the one that waits for it.
    pub fn flag_pipes(&self) -> Option<(Pipe, Pipe)> {
        let (producer, consumer) = self.detail.split_once("TRIGGER")?;
        let pipe = |text| Unit::named(operands::word(text, "PIPE:")?)?.pipe();
        pipe(producer).zip(pipe(consumer))
    }

    /// Whether it is a barrier that holds the scalar unit for all the pipes.
    pub fn bars_all(&self) -> bool {
        self.class == Class::Barrier && operands::word(&self.detail, "PIPE:") == Some("ALL")
    }
}

/// What one core executed.
#[derive(Clone, Debug)]
pub(super) struct Code {
    pub name: CoreName,
    pub instructions: Vec<Instruction>,
    /// The instruction of each call, in program order.
    pub order: Vec<u32>,
}

impl Code {
    /// Whether it has transfers whose sizes only a side log gives.
    pub fn lacks_sizes(&self) -> bool {
        self.instructions.iter().any(|of| of.class == Class::Data && !of.has_operands())
    }

    /// Each call in program order: the index of its instruction, and which of its calls it is.
    pub fn calls(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut made = vec![0; self.instructions.len()];
        self.order.iter().map(move |&index| {
            made[index as usize] += 1;
            (index as usize, made[index as usize] - 1)
        })
    }
}
