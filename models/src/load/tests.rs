use std::path::Path;

use tiletime_isa::{CoreKind, Pipe, Space};

use super::*;

const HEAD: &str = "format = 1\nextends = \"ascend950pr\"\n";

fn load_in(folder: &Path, name: &str, text: &str) -> Result<Model, ModelError> {
    let path = folder.join(name);
    std::fs::write(&path, text).unwrap();
    Model::load(path.to_str().unwrap())
}

fn load(text: &str) -> Result<Model, ModelError> {
    load_in(tempfile::tempdir().unwrap().path(), "mine.toml", text)
}

#[test]
fn every_built_in_chip_loads_and_cites_every_figure() {
    assert!(Chip::names().count() >= 50);
    for name in Chip::names() {
        let model = Model::load(&name.to_uppercase()).unwrap();
        assert_eq!(model.chip.name, name);
        for constant in model.constants.iter().filter(|constant| !constant.value.is_str()) {
            let path = &constant.path;
            let citation = constant.citation.as_ref().unwrap_or_else(|| panic!("{name}: {path}"));
            let key = citation.source.split(',').next().unwrap();
            let known = model.sources.contains_key(key);
            assert!(known || citation.basis == Basis::Guessed, "{name}: {path} cites `{key}`");
        }
    }
}

#[test]
fn chips_have_the_vendors_figures() {
    let figures = [
        ("ascend950pr", 32, 1650.0, 248, 128),
        ("ascend950dt", 32, 1650.0, 248, 128),
        ("Ascend950DT_95A1", 36, 1800.0, 248, 128),
        ("ascend910b1", 24, 1850.0, 192, 192),
        ("ascend910b4", 20, 1650.0, 192, 96),
        ("Ascend910B4-1", 20, 1650.0, 192, 168),
        ("Ascend910_9382", 24, 1800.0, 192, 192),
    ];
    for (name, groups, mhz, ub_kib, l2_mib) in figures {
        let chip = Chip::load(name).unwrap();
        assert_eq!((chip.groups, chip.clock_mhz), (groups, mhz), "{name}");
        assert_eq!(chip.memories[&Space::Ub].capacity, ub_kib << 10, "{name}");
        assert_eq!(chip.global.l2_capacity, l2_mib << 20, "{name}");
        assert_eq!(chip.cores[&CoreKind::Vector].pipes[&Pipe::V].ordered, ub_kib == 248, "{name}");
    }
}

#[test]
fn a_file_overrides_one_field_and_keeps_the_rest() {
    let text = format!("\u{feff}{HEAD}[memories.UB]\ncapacity = \"496 KiB\"\n");
    let model = load(&text.replace('\n', "\r\n")).unwrap();
    let mut expected = Chip::load("ascend950pr").unwrap();
    expected.name = "mine".into();
    expected.memories.get_mut(&Space::Ub).unwrap().capacity = 496 * 1024;
    assert_eq!(model.chip, expected);
    let constant = model.constants.iter().find(|c| c.path == "memories.UB.capacity").unwrap();
    assert_eq!((constant.place.line, &constant.citation), (4, &None));
}

#[test]
fn files_extend_files_beside_them_but_not_in_a_cycle() {
    let folder = tempfile::tempdir().unwrap();
    let extending = |file| format!("format = 1\nextends = \"{file}\"\n");
    load_in(folder.path(), "a.toml", &format!("{HEAD}groups = 3\n")).unwrap();
    assert_eq!(load_in(folder.path(), "b.toml", &extending("a.toml")).unwrap().chip.groups, 3);
    let error = load_in(folder.path(), "a.toml", &extending("b.toml")).unwrap_err().to_string();
    assert!(error.ends_with("b.toml:2: `extends` goes round in a cycle through a.toml"), "{error}");
}

#[test]
fn mistakes_name_their_line_and_cause() {
    let cases = [
        ("groups = ", 3, "string values must be quoted"),
        ("groups = \"many\"", 3, "`groups`: invalid type: string"),
        ("\ngrops = 3", 4, "unknown field `grops`"),
        ("groups = 0", 3, "`groups`: must be from 1 to 1024, not 0"),
        ("clock_mhz = nan", 3, "`clock_mhz`: must be from 1"),
        ("groups = [3, \"dreamt: me\"]", 3, "a citation is"),
        ("[memories.UB]\nalignment = 48", 4, "must be a power of two"),
        ("[memories.UB]\ncapacity = \"9 GiB\"", 4, "must be from 1 to 67108864"),
        ("[memories.UB]\n\ncapcity = 1", 5, "unknown field `capcity`"),
        ("[memories.L3]\ncapacity = 1", 3, "unknown variant `L3`"),
        ("[paths.GM.UB]\nbytes_per_cycle = 0", 4, "must be from 0.001"),
        ("[paths.GM.UB]\nlatency = -1", 4, "must be from 0 to"),
        ("[paths.GM.UB]\npipe = \"FIX\"", 4, "the chip has no pipe vector.FIX"),
        ("[paths.GM.L0A]\ncore = \"cube\"", 3, "missing field `pipe`"),
        ("[cores.vector]\nper_group = 3", 3, "not 4 with 18"),
        ("cores.cube.pipes.M.queue_depth = 0", 3, "must be from 1"),
    ];
    for (text, line, cause) in cases {
        let error = load(&format!("{HEAD}{text}\n")).unwrap_err();
        let place = error.place.as_ref().unwrap();
        assert!(place.file.ends_with("mine.toml") && place.line == line, "{text}: {error}");
        assert!(error.cause.contains(cause), "{text}: {error}");
    }
}

#[test]
fn headers_and_names_are_checked() {
    let cause = |text| load(text).unwrap_err().cause;
    assert!(cause("extends = \"ascend950pr\"").contains("starts with `format = 1`"));
    assert!(cause("format = 2").contains("`format = 1` only"));
    assert!(cause("format = 1").contains("missing field"));
    assert!(cause("format = 1\nextends = \"gpu\"").contains("unknown chip `gpu`"));
    assert!(Chip::load("950PR").unwrap_err().cause.contains("try ascend950pr"));
    assert!(Chip::load("absent.toml").unwrap_err().cause.starts_with("cannot read absent.toml"));
}

#[test]
fn every_sku_agrees_with_the_vendors_table() {
    let beside = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared");
    let shared = std::env::var("TILETIME_SHARED").unwrap_or_else(|_| beside.into());
    let Ok(table) = std::fs::read_to_string(format!("{shared}/reference/ascend/skus.csv")) else {
        return eprintln!("skipped: there is no table of SKUs under {shared}");
    };
    let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = rows.next().unwrap();
    for row in rows {
        let chip = Chip::load(row[0]).unwrap();
        let capacity = |space| chip.memories[&space].capacity;
        let vectors = chip.groups * u32::from(chip.cores[&CoreKind::Vector].per_group);
        let figures = [
            ("cube_core_cnt", chip.groups.into()),
            ("vector_core_cnt", vectors.into()),
            ("cube_freq", chip.clock_mhz as u64),
            ("memory_size", chip.global.hbm_capacity),
            ("l2_size", chip.global.l2_capacity),
            ("l1_size", capacity(Space::L1)),
            ("l0_a_size", capacity(Space::L0a)),
            ("l0_b_size", capacity(Space::L0b)),
            ("l0_c_size", capacity(Space::L0c)),
            ("ub_size", capacity(Space::Ub)),
            ("bt_size", capacity(Space::Bt)),
            ("fb0_size", capacity(Space::Fb)),
        ];
        // Real 910B4 parts run faster than the table says, and the 910B4-1 has twice its memory.
        let differs = |column| match column {
            "cube_freq" => row[0].starts_with("Ascend910B4"),
            "memory_size" => row[0] == "Ascend910B4-1",
            _ => false,
        };
        for (column, ours) in figures.into_iter().filter(|&(column, _)| !differs(column)) {
            let theirs = row[header.iter().position(|name| *name == column).unwrap()];
            assert!(theirs.is_empty() || theirs.parse() == Ok(ours), "{}: {column}", row[0]);
        }
    }
}

#[test]
fn a_neuron_core_needs_a_rate_for_each_instruction_of_its_generation() {
    let error = load("format = 1\nextends = \"trn1\"\nneuron.generation = 3\n").unwrap_err();
    assert!(error.cause.contains("needs a rate for `range_select`"), "{error}");
}
