//! `--arg`, `--save` and `--grid`: a kernel file's inputs, outputs and launch size.

use std::path::Path;

use crate::array::{self, FileKind};
use crate::files::Output;
use crate::{Error, Kernel, Launch, Number};

#[derive(clap::Args)]
#[command(next_help_heading = "Kernel files")]
#[group(id = "tensors")]
pub(super) struct Arguments {
    /// A number for a scalar, or a .npy or .safetensors file for a tensor. Other tensors of known
    /// shape get seeded random data
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    arg: Vec<(String, String)>,
    /// Write a tensor to a .npy or .safetensors file after the launch
    #[arg(long, value_name = "NAME=FILE", value_parser = assignment)]
    save: Vec<(String, String)>,
    /// Launch X * Y * Z blocks, in place of the kernel's own number
    #[arg(long, value_name = "X[,Y,Z]", value_parser = grid)]
    grid: Option<[u64; 3]>,
}

/// A file, and the tensors that go into it.
pub(super) struct Save<'a> {
    path: &'a Path,
    kind: FileKind,
    output: Output,
    names: Vec<&'a str>,
}

impl Arguments {
    pub fn is_empty(&self) -> bool {
        self.arg.is_empty() && self.save.is_empty() && self.grid.is_none()
    }

    pub fn bind<'k>(&self, kernel: &'k Kernel) -> Result<Launch<'k>, Error> {
        let mut launch = kernel.launch();
        for (at, (name, value)) in self.arg.iter().enumerate() {
            if self.arg[..at].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::Argument(format!("--arg gives `{name}` twice")));
            }
            if let Some(tensor) = kernel.tensors().find(|tensor| tensor.name == *name) {
                launch.tensor(name, array::read(value.as_ref(), tensor)?)?;
            } else if kernel.scalars().any(|scalar| scalar.name == *name) {
                let refusal = || Error::Argument(format!("`{name}` takes a number, not `{value}`"));
                launch.scalar(name, number(value).ok_or_else(refusal)?)?;
            } else {
                return Err(kernel.lacks("parameter", name));
            }
        }
        if let Some(grid) = self.grid {
            launch.grid(grid)?;
        }
        launch.randomize_missing()?;
        Ok(launch)
    }

    /// Checks each `--save` before the launch.
    pub fn open_saves(&self, kernel: &Kernel) -> Result<Vec<Save<'_>>, Error> {
        let mut saves: Vec<Save<'_>> = Vec::new();
        for (name, file) in &self.save {
            kernel.tensor_index(name)?;
            let path = Path::new(file);
            let (kind, output) = (FileKind::of(path)?, Output::new(path)?);
            match saves.iter_mut().find(|save| save.output == output) {
                None => saves.push(Save { path, kind, output, names: vec![name] }),
                Some(save) if save.names.contains(&name.as_str()) => {}
                Some(save) if save.kind == FileKind::Safetensors => save.names.push(name),
                Some(save) => {
                    let file = save.path.display();
                    let cause = format!("{file} can hold one tensor only; use .safetensors");
                    return Err(Error::Argument(cause));
                }
            }
        }
        Ok(saves)
    }
}

impl Save<'_> {
    pub fn write(&self, launch: &Launch<'_>) -> Result<(), Error> {
        let arrays = self.names.iter().map(|&name| Ok((name, launch.output(name)?)));
        self.kind.write(&self.output, &arrays.collect::<Result<Vec<_>, Error>>()?)
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn grid(text: &str) -> Result<[u64; 3], &'static str> {
    let mut extents = text.split(',').map(|extent| extent.trim().parse().ok());
    match [(); 3].map(|()| extents.next().unwrap_or(Some(1))) {
        [Some(x), Some(y), Some(z)] if extents.next().is_none() => Ok([x, y, z]),
        _ => Err("expected one to three whole numbers, such as 32 or 4,8"),
    }
}

fn number(text: &str) -> Option<Number> {
    let text = text.to_ascii_lowercase().replace('_', "");
    if let Some(digits) = text.strip_prefix("0x") {
        return i128::from_str_radix(digits, 16).ok().map(Number::Integer);
    }
    let truth = text.parse::<bool>().ok().map(Number::from);
    truth.or(text.parse().ok().map(Number::Integer)).or(text.parse().ok().map(Number::Float))
}
