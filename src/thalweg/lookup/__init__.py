"""Tables that map keys to values, such as a vocabulary's words to their ids."""

from thalweg.lookup import experimental as experimental
from thalweg.lookup._initializers import (
    KeyValueTensorInitializer as KeyValueTensorInitializer,
    TextFileIndex as TextFileIndex,
    TextFileInitializer as TextFileInitializer,
)
from thalweg.lookup._static import StaticHashTable as StaticHashTable, StaticVocabularyTable as StaticVocabularyTable
