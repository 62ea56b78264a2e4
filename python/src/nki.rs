//! What the recording of an NKI kernel does for every instruction: it slices tensors, finds the user's
//! line, and numbers what repeats. `tiletime._nki.trace` has the rest, and says what the numbers mean.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PySlice, PyString, PyTuple, PyType};

type Object<'py> = Bound<'py, PyAny>;
/// By the identity of some code and a position in it. The code is kept, so that its identity stays its own.
type SiteNumbers = HashMap<(usize, i64), (usize, Py<PyAny>)>;

/// The innermost frame whose file is not in the folder `ours`.
#[pyfunction]
pub fn user_frame<'py>(ours: &Bound<'py, PyString>) -> PyResult<Object<'py>> {
    static GET_FRAME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, ours) = (ours.py(), ours.to_string_lossy());
    let mut frame = GET_FRAME.import(py, "sys", "_getframe")?.call0()?;
    loop {
        let file = frame.getattr(intern!(py, "f_code"))?.getattr(intern!(py, "co_filename"))?;
        if !file.cast::<PyString>()?.to_string_lossy().starts_with(&*ours) {
            return Ok(frame);
        }
        match frame.getattr(intern!(py, "f_back"))? {
            outer if outer.is_none() => return Ok(frame),
            outer => frame = outer,
        }
    }
}

/// The shift, shape and strides of the view that `key` takes, if that has only plain slices and integers that
/// lie inside, and leaves two axes or more. An integer cannot take the first axis of a tile that is `on_chip`.
#[pyfunction]
pub fn sliced<'py>(
    shape: &Bound<'py, PyTuple>,
    strides: &Bound<'py, PyTuple>,
    on_chip: bool,
    key: &Bound<'py, PyTuple>,
) -> Option<(i64, Bound<'py, PyTuple>, Bound<'py, PyTuple>)> {
    let py = key.py();
    let integer = |it: &Object<'py>| it.cast_exact::<PyInt>().ok()?.extract::<i64>().ok();
    let (mut shift, mut extents, mut steps) = (0_i64, Vec::new(), Vec::new());
    let mut items = key.iter();
    for (extent, stride) in shape.iter().zip(strides) {
        let Some(item) = items.next() else {
            extents.push(integer(&extent)?);
            steps.push(stride);
            continue;
        };
        let (extent, step) = (integer(&extent)?, integer(&stride)?);
        let start = if item.is_exact_instance_of::<PySlice>() {
            let part = |name, default| {
                let given = item.getattr(name).ok()?;
                if given.is_none() { Some(default) } else { integer(&given) }
            };
            let (start, stop) =
                (part(intern!(py, "start"), 0)?, part(intern!(py, "stop"), extent)?);
            let is_plain = part(intern!(py, "step"), 1)? == 1 && 0 <= start && start < stop;
            extents.push((is_plain && stop <= extent).then(|| stop - start)?);
            steps.push(stride);
            start
        } else {
            integer(&item)
                .filter(|at| (0..extent).contains(at) && !(on_chip && extents.is_empty()))?
        };
        shift = shift.checked_add(start.checked_mul(step)?)?;
    }
    (items.next().is_none() && extents.len() > 1).then_some(())?;
    Some((shift, PyTuple::new(py, extents).ok()?, PyTuple::new(py, steps).ok()?))
}

/// Numbers the lines, layouts and forms of one recording.
#[pyclass(frozen, module = "tiletime._native")]
pub struct Recorder {
    ours: Py<PyString>,
    tensor_type: Py<PyType>,
    /// Python's functions that describe a line from its frame, and a layout from a view.
    describe_site: Py<PyAny>,
    describe_layout: Py<PyAny>,
    site_numbers: Mutex<SiteNumbers>,
    layout_numbers: Py<PyDict>,
    #[pyo3(get)]
    sites: Py<PyList>,
    #[pyo3(get)]
    layouts: Py<PyList>,
    /// The number of each: an operation, then each field with its value, or with `...` for a view.
    #[pyo3(get)]
    forms: Py<PyDict>,
}

#[pymethods]
impl Recorder {
    #[new]
    fn new(
        py: Python<'_>,
        ours: Py<PyString>,
        tensor_type: Py<PyType>,
        describe_site: Py<PyAny>,
        describe_layout: Py<PyAny>,
    ) -> Recorder {
        let [layout_numbers, forms] = [(); 2].map(|()| PyDict::new(py).unbind());
        let [sites, layouts] = [(); 2].map(|()| PyList::empty(py).unbind());
        let site_numbers = Default::default();
        Recorder {
            ours,
            tensor_type,
            describe_site,
            describe_layout,
            site_numbers,
            layout_numbers,
            sites,
            layouts,
            forms,
        }
    }

    /// The number of the line that is calling into NKI.
    fn here(&self, py: Python<'_>) -> PyResult<usize> {
        let frame = user_frame(self.ours.bind(py))?;
        let code = frame.getattr(intern!(py, "f_code"))?;
        let key = (code.as_ptr().addr(), frame.getattr(intern!(py, "f_lasti"))?.extract()?);
        let numbers = || self.site_numbers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(number, _)) = numbers().get(&key) {
            return Ok(number);
        }
        let number = append(self.sites.bind(py), self.describe_site.bind(py).call1((frame,))?)?;
        numbers().insert(key, (number, code.unbind()));
        Ok(number)
    }

    /// The numbers of an instruction's record, with commas between. It counts a use of each view's storage, and leaves out fields that are `None`.
    fn record<'py>(
        &self,
        op: Object<'py>,
        fields: &Bound<'py, PyDict>,
        keep_axes: &Bound<'py, PyBool>,
    ) -> PyResult<String> {
        let py = op.py();
        let (mut form, mut record) =
            (Vec::with_capacity(1 + 2 * fields.len()), Vec::with_capacity(14));
        form.push(op);
        record.extend([0, self.here(py)? as i64]);
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_none()) {
            if value.is_exact_instance(self.tensor_type.bind(py)) {
                record.extend(self.operand(&value, keep_axes)?);
                form.extend([field, py.Ellipsis().into_bound(py)]);
            } else {
                form.extend([field, value]);
            }
        }
        let forms = self.forms.bind(py);
        record[0] = number(forms, PyTuple::new(py, form)?, || Ok(forms.len()))?;
        let list = serde_json::to_string(&record).expect("numbers are JSON");
        Ok(list[1..list.len() - 1].to_owned())
    }
}

impl Recorder {
    /// A view's tensor, its offset in bytes, and its layout.
    fn operand<'py>(
        &self,
        view: &Object<'py>,
        keep_axes: &Bound<'py, PyBool>,
    ) -> PyResult<[i64; 3]> {
        static ITEM_SIZES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let py = view.py();
        macro_rules! get {
            ($object:ident . $name:ident) => {
                $object.getattr(intern!(py, stringify!($name)))?
            };
        }
        let (storage, dtype) = (get!(view.storage), get!(view.dtype));
        let scope = get!(storage.scope);
        if !get!(scope.is_open).is_truthy()? {
            storage.call_method0("refuse_late_use")?;
        }
        storage.setattr(intern!(py, "uses"), get!(storage.uses).extract::<u64>()? + 1)?;
        let rows = if get!(storage.on_chip).is_truthy()? {
            Some(get!(storage.shape).get_item(0)?)
        } else {
            None
        };
        let key =
            (get!(view.shape), get!(view.strides), &dtype, rows, keep_axes).into_pyobject(py)?;
        let layout = number(self.layout_numbers.bind(py), key, || {
            append(self.layouts.bind(py), self.describe_layout.bind(py).call1((view, keep_axes))?)
        })?;
        let size =
            ITEM_SIZES.import(py, "tiletime._nki.dtypes", "ITEMSIZE")?.as_any().get_item(dtype)?;
        // No memory is so large, so the compiler refuses the largest offset as it would any larger.
        let offset = get!(view.offset).mul(size)?.extract().unwrap_or(i64::MAX);
        Ok([get!(storage.id).extract()?, offset, layout])
    }
}

/// Appends an item, and returns its position.
fn append(list: &Bound<'_, PyList>, item: Object<'_>) -> PyResult<usize> {
    list.append(item).map(|()| list.len() - 1)
}

/// The number of `key`, which `new` gives the first time.
fn number(
    numbers: &Bound<'_, PyDict>,
    key: Bound<'_, PyTuple>,
    new: impl FnOnce() -> PyResult<usize>,
) -> PyResult<i64> {
    if let Some(known) = numbers.get_item(&key)? {
        return known.extract();
    }
    let number = new()?;
    numbers.set_item(key, number).map(|()| number as i64)
}
