cmake_minimum_required(VERSION 3.16)
project(cdpr_ros)

set(CDPR_PYTHON "/usr/bin/env python3" CACHE STRING "The interpreter that runs the nodes. It must find torch.")

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(shape_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Object.msg msg/Objects.msg msg/Status.msg srv/Estimate.srv srv/Scan.srv
  DEPENDENCIES geometry_msgs sensor_msgs shape_msgs std_msgs)
# CMake refuses to export an include folder inside the checkout, where .venv's NumPy may be.
set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

# ament_python_install_package would clash with the message package of the same name, so the
# Python sources are installed into that package.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} DESTINATION ${python_dir} PATTERN __pycache__ EXCLUDE)

function(install_program name module destination)
  configure_file(cmake/program.py.in ${name} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination})
endfunction()
install_program(depth_node ros.node lib/${PROJECT_NAME})
install_program(play_bag ros.player lib/${PROJECT_NAME})
install_program(cdpr cli.main bin)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY demo/glassware DESTINATION share/${PROJECT_NAME}/demo)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  # The pytest plugins of a ROS install do not load under a current pytest.
  ament_add_pytest_test(pytest test TIMEOUT 1200 ENV PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
