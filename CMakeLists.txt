cmake_minimum_required(VERSION 3.20)
project(slempose LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "slempose needs GCC or Clang: its kernels use their vector extensions")
endif()

option(SLEMPOSE_WERROR "Treat compiler warnings as errors" OFF)
set(SLEMPOSE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Under build isolation only the build's own interpreter knows where pip put Eigen.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE EIGEN_PREFIX OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Eigen3 CONFIG REQUIRED HINTS "${EIGEN_PREFIX}")

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS cpp/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${SOURCES})
target_include_directories(_core PRIVATE cpp)
target_link_libraries(_core PRIVATE Eigen3::Eigen Threads::Threads)
# -Wpsabi warns about wide vectors passed between functions; ours are always inlined.
target_compile_options(_core PRIVATE -Wall -Wextra -Wno-psabi -fno-math-errno -fno-trapping-math)

# Fused multiply-adds round differently, and could change an argmax from one CPU to another.
file(GLOB INFERENCE_SOURCES CONFIGURE_DEPENDS cpp/inference/*.cpp)
set_source_files_properties(${SOURCES} PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
set_source_files_properties(${INFERENCE_SOURCES} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# Bindings hold no loops, and compile much faster this way.
file(GLOB BINDING_SOURCES CONFIGURE_DEPENDS cpp/bindings/*.cpp)
set_source_files_properties(${BINDING_SOURCES} PROPERTIES COMPILE_OPTIONS -O1)

if(SLEMPOSE_WERROR)
  target_compile_options(_core PRIVATE -Werror)
endif()
if(SLEMPOSE_SANITIZE)
  target_compile_options(_core PRIVATE -fsanitize=${SLEMPOSE_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  # pybind11's templates would take three times as long to compile.
  set_source_files_properties(${BINDING_SOURCES} PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=undefined")
  target_compile_definitions(_core PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(_core PRIVATE -fsanitize=${SLEMPOSE_SANITIZE})
endif()

install(TARGETS _core LIBRARY DESTINATION slempose)
